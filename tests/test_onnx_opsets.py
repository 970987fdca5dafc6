"""Each version of each operator in the manual agrees with an oracle, or is refused by name."""

import contextlib
import copy
import random
import re

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import ROOT
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_samples import USES

import pullback as pb

OLDEST = 9
MIXTURES = 10
TABLE = (ROOT / "docs" / "onnx.md").read_text().split("| Family | Operators |\n|---|---|\n")[1]
ROWS = TABLE.split("\n\n")[0].splitlines()
OPERATORS = [name for row in ROWS for name in row.split("|")[2].strip().split(", ")]
SCHEMAS = sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version)
# These constants hold no numbers, or no dense ones.
UNTRIED = {"sparse_value", "value_string", "value_strings"}
# What the manual says is not supported, and pads beside auto_pad, which the standard forbids.
REFUSALS = {
    "Attention": "nonpad_kv_seqlen",
    "AveragePool": "ceil_mode|pads and auto_pad",
    "Conv": "pads and auto_pad",
    "ConvTranspose": "pads and auto_pad",
    "Einsum": "repeated index",
    "GRU": "padded sequences|activation_",
    "LayerNormalization": 'output "y[12]"',
    "LSTM": "padded sequences|activation_|input_forget",
    "MaxPool": 'output "y1"|ceil_mode|pads and auto_pad',
    "Mod": "depends on the input",
    "Range": "depends on the input",
    "Resize": "opset 11|tf_|align_corners|depends on the input",
    "ReverseSequence": "padded sequences",
    "RNN": "padded sequences|activation_",
    "Squeeze": "empty list",
}

onnxruntime.set_default_logger_severity(4)
SESSION = onnxruntime.SessionOptions()
SESSION.intra_op_num_threads = 1
SESSION.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL


def versions(operator):
    schemas = [schema for schema in SCHEMAS if schema.name == operator]
    first = sum(schema.since_version <= OLDEST for schema in schemas) - 1
    return schemas[max(first, 0) :]


def names(schema):
    return {*schema.attributes, *(port.name for port in schema.inputs)}


def build(schema, inputs, named, count):
    """A model of one node whose results are y0, y1, …. Its inputs all have default values."""
    nodes, arrays, operands = [], {"spare": np.zeros(1, np.float32)}, []
    for n in range(max(len(inputs), len(schema.inputs))):
        port = schema.inputs[min(n, len(schema.inputs) - 1)]
        value = named.get(port.name, inputs[n] if n < len(inputs) else None)
        if value is None and port.option == port.option.Single and schema.name == "Resize":
            value = np.zeros(0, np.float32)
        operands.append("" if value is None else f"x{n}")
        if isinstance(value, tuple):
            parts = {f"x{n}.{k}": part for k, part in enumerate(value)}
            nodes.append(helper.make_node("SequenceConstruct", parts, [f"x{n}"]))
            arrays |= parts
        elif isinstance(value, list | float):
            arrays[f"x{n}"] = np.array(value, np.int64 if isinstance(value, list) else np.float32)
        elif value is not None:
            arrays[f"x{n}"] = value
    while operands and not operands[-1]:
        operands.pop()
    results = [f"y{n}" for n in range(min(count, schema.max_output))]
    node = helper.make_node(schema.name, operands, results, domain=schema.domain)
    for name in named.keys() & schema.attributes.keys():
        if isinstance(named[name], np.ndarray):
            named = named | {name: named[name].item()}
        kind = int(schema.attributes[name].type)
        node.attribute.append(helper.make_attribute(name, named[name], attr_type=kind))
    nodes.append(node)
    if "sequence" in schema.outputs[0].name:
        arrays |= {"first": np.array(0), "last": np.array(-1)}
        results = ["y0.first", "y0.last"]
        nodes += [helper.make_node("SequenceAt", ["y0", y[3:]], [y]) for y in results]

    constants = [numpy_helper.from_array(np.asarray(x), name) for name, x in arrays.items()]
    ports = [helper.make_tensor_value_info(x.name, x.data_type, x.dims) for x in constants]
    outputs = [onnx.ValueInfoProto(name=name) for name in results]
    opsets = {"": OLDEST, schema.domain: max(schema.since_version, 0 if schema.domain else OLDEST)}
    opsets = [helper.make_opsetid(*pair) for pair in opsets.items()]
    graph = helper.make_graph(nodes, "case", ports, outputs, constants)
    return helper.make_model(graph, opset_imports=opsets, ir_version=8), arrays


def is_valid(schema, model):
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {opset.domain: opset.version for opset in model.opset_import}
    try:
        for node in [] if schema.deprecated else model.graph.node:
            onnx.checker.check_node(node, context)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def oracle(schema, model, named):
    """The results from onnxruntime, or else from the reference, or None if neither can be asked."""
    # onnxruntime pads a dilated pool as if it were not, and the reference often drops a window.
    if "Pool" in schema.name and "dilations" in named and "SAME" in named.get("auto_pad", ""):
        return None
    # onnxruntime hides a key by a finite number, and does not blur an axis that keeps its length.
    if named.get("qk_matmul_output_mode") != 2 and "antialias" not in named:
        with contextlib.suppress(Exception):
            return onnxruntime.InferenceSession(model.SerializeToString(), SESSION).run(None, {})
    # The reference ignores these two, and pads a mask that opset 23 broadcasts.
    is_broadcast = schema.since_version == 23 and np.shape(named.get("attn_mask"))[-1:] == (1,)
    if not (named.keys() & {"clip", "activations"} or is_broadcast):
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            return ReferenceEvaluator(model).run(None, {})
    return None


def load(model, arrays, path):
    """The model with a layer zy for each result y, which is real and depends on each real input."""
    model = copy.deepcopy(model)
    graph, reals = model.graph, [name for name, x in arrays.items() if can_vary(x)]

    def add(operator, inputs, output, **attributes):
        graph.node.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    add("Constant", [], "always", value=numpy_helper.from_array(np.array(True)))
    add("Sum", [add("ReduceSum", [x], f"{x}.sum", keepdims=0) for x in reals], "all")
    for y in graph.output:
        real = add("Cast", [y.name], f"{y.name}.real", to=onnx.TensorProto.DOUBLE)
        y.name = add("Where", ["always", real, "all"], f"z{y.name}")
    del graph.initializer[0]
    onnx.save(model, path)
    return pb.load_model(path).unbatched()


def can_vary(x):
    return x.dtype.kind == "f" and x.size > 0


def compare(schema, inputs, named, count, path):
    """Whether there was a value to compare. Each real input varies in turn, and then none."""
    model, arrays = build(schema, inputs, named, count)
    expected = is_valid(schema, model) and oracle(schema, model, named)
    if not expected:
        return False
    if schema.name == "ZipMap":
        expected = [np.float32([list(row.values()) for row in expected[0]])]
    loaded, compared = load(model, arrays, path), False
    for varied in (name for name, x in arrays.items() if can_vary(x)):
        ours = loaded.with_inputs({} if varied == "spare" else {"spare": 0}, vary=varied)
        case = f"{schema.name} {schema.since_version} with {named}, varying {varied}"
        for output, y in zip(model.graph.output, map(np.asarray, expected)):
            try:
                found = ours.run(arrays[varied][None], f"z{output.name}", dtype="float64")[0]
            except pb.PullbackError as error:
                assert schema.name in REFUSALS and schema.name in str(error), case
                assert re.search(REFUSALS[schema.name], str(error)), case
                continue
            tolerance = 2e-5 if y.dtype.kind == "f" else 0
            assert found.shape == y.shape, case
            np.testing.assert_allclose(found, y, 5 * tolerance, tolerance, err_msg=case)
            compared = True
    return compared


def compare_use(schema, inputs, needs, count, options, path):
    """Tries the defaults, each option alone, and mixtures. Returns how many could be compared."""

    def works(setting):
        named = needs | setting
        return named.keys() <= names(schema) and compare(schema, inputs, named, count, path)

    settings = [
        [value if isinstance(value, dict) else {name: value} for value in values]
        for name, values in options.items()
    ]
    working = [found for group in settings if (found := list(filter(works, group)))]
    compared, rng = works({}) + len(working), random.Random(schema.since_version)
    for _ in range(min(MIXTURES, 2 * (len(working) - 1))):
        picked = rng.sample(working, rng.randint(2, min(len(working), 5)))
        compared += works({name: x for group in picked for name, x in rng.choice(group).items()})
    return compared


@pytest.mark.parametrize("operator", OPERATORS)
def test_each_version_is_right_or_refused_by_name(operator, tmp_path):
    for schema in versions(operator):
        compared = sum(compare_use(schema, *use, tmp_path / "case.onnx") for use in USES[operator])
        assert compared or (operator, schema.since_version) == ("Resize", 10), schema.since_version


def test_every_attribute_and_optional_input_is_tried():
    for operator in OPERATORS:
        tried = {name for _, needs, _, options in USES[operator] for name in needs | options}
        for schema in versions(operator):
            optional = {port.name for port in schema.inputs if port.option == port.option.Optional}
            assert {*schema.attributes, *optional} <= tried | UNTRIED, operator
