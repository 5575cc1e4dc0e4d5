"""Stills in the place of widgets. `check.py` also loads this as a pytest plugin, so that a slider's error fails."""

import io
from base64 import b64decode, b64encode
from typing import Any

import nbclient.client
from nbclient.output_widget import OutputWidget
from nbformat import NotebookNode
from nbformat.v4 import new_output, output_from_msg
from PIL import Image

WIDGET = "application/vnd.jupyter.widget-view+json"
STILL = "*This is a still of something interactive. Run the notebook to use its controls.*"  # follows each still
MAX_STILL = 80_000  # bytes in the notebook


class CheckedOutput(OutputWidget):
    def sync_state(self) -> None:
        """Send nothing back. Sending while nbclient waits on the same socket can make it miss the cell's reply."""

    def output(self, outs: Any, msg: dict[str, Any], display_id: str | None, cell_index: int) -> None:
        """Keep what is drawn, as a widget's output. Fail on an error, which `interact` would only show inside."""
        if msg["msg_type"] == "error":
            raise RuntimeError(f"A widget in cell {cell_index} failed:\n" + "\n".join(msg["content"]["traceback"]))
        drawn = output_from_msg(msg)
        if drawn.get("name") != "stderr":
            data = drawn.data if "data" in drawn else {"text/plain": drawn.text}
            outs.append(new_output("display_data", {WIDGET: {}} | data))


def _small(png: str) -> str:
    """The picture in 256 colours, shrunk until it fits."""
    image = Image.open(io.BytesIO(b64decode(png))).convert("RGB")
    width, height = image.size
    while len(png) >= MAX_STILL:
        file = io.BytesIO()
        shrunk = image.resize((width, height), Image.Resampling.LANCZOS)
        shrunk.quantize(method=Image.Quantize.MAXCOVERAGE).save(file, "png", optimize=True)
        png, width, height = b64encode(file.getvalue()).decode(), int(0.9 * width), int(0.9 * height)
    return png


def with_stills(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """A cell's outputs without widgets, whose ids change on each run. Their first picture or their text stays."""
    kept = [output for output in outputs if output.get("data") != {} and WIDGET not in output.get("data", {})]
    drawn = [output.data for output in outputs if WIDGET in output.get("data", {})]
    stills = [{"image/png": _small(data["image/png"])} for data in drawn if "image/png" in data][:1]
    stills = stills or [{kind: data[kind] for kind in data if kind != WIDGET} for data in drawn if not data[WIDGET]]
    note = [{"text/markdown": STILL}] if stills else []
    return kept + [new_output("display_data", data) for data in stills + note]


def watch_widgets() -> None:
    """Change how nbclient treats what a slider draws, for the rest of this process."""
    nbclient.client.OutputWidget = CheckedOutput  # type: ignore[misc]


pytest_configure = watch_widgets
