import nbclient
import pytest
from nbformat.v4 import new_code_cell, new_notebook

CELL = """
from racing import Real, Study, tune
from racing.terminal import progress
progress._REDRAW_INTERVAL = 0
study = Study(lambda c, i, s: c["x"], {"x": Real(0, 1)}, range(9), budget=50)
tune(study, workers=0, progress=True)
"""


@pytest.mark.slow
def test_a_notebook_gets_a_bar_without_widgets_and_then_the_result():
    updates = []

    class Client(nbclient.NotebookClient):
        def process_message(self, msg, *rest):
            if msg["msg_type"] == "update_display_data":
                updates.append(msg["content"]["data"].get("text/html", ""))
            return super().process_message(msg, *rest)

    [cell] = Client(new_notebook(cells=[new_code_cell(CELL)])).execute().cells
    assert "<progress" in updates[0]
    assert updates[-1] == ""
    assert "ipywidgets" not in str(cell.outputs)
    assert "The winner" in cell.outputs[-1].data["text/html"]
