"""The ONNX standard's own node cases: each is right, or is refused with a reason."""

import re
import warnings

import numpy as np
import onnx
from conftest import ROOT
from onnx.backend.test.case.node import collect_testcases

import pullback as pb

PASSING = ROOT / "tests" / "data" / "onnx-cases.txt"
"""The cases that must run and be right. A new release of `onnx` may add and rename some."""


def as_array(value):
    value = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    return (
        value if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "fiub" else None
    )


def run_case(case, path):
    """Pairs of our value and the standard's, or None if the case has no floating-point data."""
    graph, (xs, ys) = case.model.graph, case.data_sets[0]
    given = {port.name: as_array(x) for port, x in zip(graph.input, xs)}
    wanted = {port.name: as_array(y) for port, y in zip(graph.output, ys)}
    wanted = {name: y for name, y in wanted.items() if y is not None and y.dtype.kind == "f"}
    if any(x is None for x in given.values()):
        return None
    varied = next((name for name, x in given.items() if x.dtype.kind == "f"), None)
    if varied is None or not wanted:
        return None
    onnx.save(case.model, path)
    x = given.pop(varied)
    model, pairs = pb.load_model(path).unbatched().with_inputs(given, vary=varied), []
    for name, y in wanted.items():
        try:
            pairs.append((model.run(np.asarray(x)[None], name)[0], y, x.dtype))
        except pb.PullbackError:
            # Later outputs, such as a LayerNorm's mean, may be refused where the first is not.
            if not pairs:
                raise
    return pairs


def test_no_node_case_gives_a_wrong_value(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    passed, refused, wrong = [], [], []
    for case in cases:
        try:
            pairs = run_case(case, tmp_path / "case.onnx")
        except pb.PullbackError:
            refused.append(case.name)
            continue
        for ours, y, dtype in pairs or []:
            tolerance = 1e-2 if np.float16 in (dtype, y.dtype) else 2e-5
            # This one case lists its values to four digits.
            tolerance = 1e-4 if "last_window_starts_on_pad" in case.name else tolerance
            if ours.shape != y.shape or not np.allclose(ours, y, 5 * tolerance, tolerance, True):
                wrong.append(case.name)
        passed += [case] if pairs else []
    print(f"{len(passed)} cases ran, {len(refused)} were refused")
    assert wrong == []
    names, listed = {case.name for case in passed}, set(PASSING.read_text().split())
    (tmp_path / PASSING.name).write_text("\n".join(sorted(names)) + "\n")
    assert listed & {case.name for case in cases} <= names
    assert len(listed & names) > 0.9 * len(listed | names), f"the list is stale: see {tmp_path}"

    # Every operator that the manual lists for data must have passed a case.
    table = (ROOT / "docs" / "onnx.md").read_text()
    families = "Products|Activations|Arithmetic|Normalisation|Reductions|Images|Time and tokens"
    listed = {
        x for row in re.findall(rf"\| (?:{families}) \| (.*) \|", table) for x in row.split(", ")
    }
    assert len(listed) > 70
    assert listed <= {node.op_type for case in passed for node in case.model.graph.node}
