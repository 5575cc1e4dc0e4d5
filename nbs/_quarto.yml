# Build with `python run.py docs`, which writes sidebar.yml and swaps the solved assignments for student copies.
project:
  type: website
  resources: [static]

website:
  title: hsinb
  page-navigation: true
  bread-crumbs: true
  search:
    location: sidebar
    type: textbox
    collapse-after: 1
  sidebar:
    style: docked
    collapse-level: 1

metadata-files: [sidebar.yml]

lang: en-GB
from: markdown+lists_without_preceding_blankline+autolink_bare_uris-citations
execute:
  enabled: false

format:
  html:
    theme: [default, site.scss]
    toc: true
    tbl-colwidths: false
    html-math-method: {method: katex, url: /static/katex/} # from dev/static, so the site needs no network
    include-in-header: {text: <script src="/static/scrolling.js"></script>}
    lightbox: true
    highlight-style: github
    code-overflow: scroll
    grid:
      sidebar-width: 255px
      body-width: 940px
      margin-width: 190px
