"""Values for each operator's inputs and attributes, under the names that its schemas give them.

A use has what the operator needs, and then the values to try for each thing that can be left out.
The schema decides whether a name is an input or an attribute at some version. As an input, a list
is a tensor of integers and a tuple is a sequence.
"""

import numpy as np
from onnx import TensorProto, numpy_helper

rng = np.random.default_rng(0)


def real(*shape, low=-2.0, high=2.0):
    return rng.uniform(low, high, shape).astype(np.float32)


def positive(*shape):
    return real(*shape, low=0.3)


def floats(values):
    return np.array(values, np.float32)


def truths(*shape):
    return rng.random(shape) < 0.6


USES = {}


def use(operators, *inputs, needs=None, outputs=1, **options):
    """`inputs` are in order, and `needs` are by name. A dictionary sets several options at once."""
    for operator in operators.split():
        USES.setdefault(operator, []).append((inputs, needs or {}, outputs, options))


X, IMAGE, ON = real(2, 3, 4), real(2, 4, 5, 6), [1]
HALVES, WHOLE = floats([-2.5, -1.5, -0.5, 0, 0.5, 1, 1.5, 2.5]), np.array([-7, -6, -1, 0, 5, 49])
DIVISORS, ODD = np.array([[2], [-3], [49]]), floats([np.nan, np.inf, -np.inf, 0, 1])
AXIS, EPSILON, STASH = [0, 1, 2, -1, -3], [0.1], [TensorProto.DOUBLE]

use("Einsum", X, real(2, 4, 3), needs={"equation": "bij,bjk->bki"})
use("Einsum", X, real(4, 5), needs={"equation": "...a, aB"})
use("Einsum", real(3, 3), needs={"equation": "ii->i"})
GEMM = {"alpha": [0.5], "beta": [0.0, -2.0], "transA": ON, "transB": ON}
use("Gemm", real(3, 3), real(3, 3), C=[real(3), real(3, 1), real()], **GEMM)
use("Gemm", real(2, 3), real(3, 5), needs={"C": real(5)}, alpha=[2.0], beta=[3.0])
use("Gemm", real(2, 3), real(3, 5), needs={"C": ODD, "beta": 0.0})
use("Gemm", real(2, 3, 3), real(3, 3), C=[real(3)], **GEMM)
use("Gemm", real(3), real(3, 3), C=[real(3)], **GEMM)
for left, right in [(X, real(4)), (real(3), X), (real(5, 1, 2, 3), X), (real(4), real(4))]:
    use("MatMul", left, right)

use("Abs Asinh Atan Cos Cosh Erf Exp Identity Mish Neg Reciprocal Relu Sigmoid Sin Sinh", X)
use("Softplus Softsign Tan Tanh Size", X)
use("HardSwish", 3 * X)
use("Acos Asin Atanh", X / 2.1)
use("Acosh Log Sqrt", 1 + positive(5))
use("Ceil Floor Round Sign", HALVES)
use("Abs Neg Sign Relu", WHOLE)
use("Celu Elu LeakyRelu Swish", X, alpha=[0.3, 2.0])
use("ThresholdedRelu", HALVES, alpha=[-0.5, 0.0])
use("Selu", X, alpha=[0.3], gamma=[2.0])
use("HardSigmoid", 3 * X, alpha=[0.5, -1.0], beta=[0.1])
use("Gelu", X, approximate=["tanh"])
use("Clip", X, min=[-0.5, 1.5], max=[1.0])
use("Dropout", X, ratio=[0.0, 0.3], seed=[1], training_mode=[np.array(False)])
use("Softmax LogSoftmax", X, axis=AXIS)
for slope in [real(1), real(4), real(3, 1)]:
    use("PRelu", X, slope)

use("Add Sub Mul Div Max Min Sum Mean", X, real(3, 1))
use("Max Min Sum Mean", X)
use("Max Min Sum Mean", real(4), real(1, 1), X)
use("Add Sub Mul Div Max Min", WHOLE, DIVISORS)
use("Mod", WHOLE, DIVISORS, fmod=ON)
use("Mod", 5 * X, floats([0.7, -0.7, 3, -3]), fmod=ON)
use("Mod", floats([-1, 0, 1]), floats([[np.inf], [-np.inf]]), fmod=ON)
use("Pow", positive(3, 4), real(4))
use("Pow", positive(3), floats([[-1.5]]))
use("Pow", X, np.array([0, 1, 2, -3]))
use("Pow", WHOLE, np.array([[0], [3]]))

use("Equal Greater GreaterOrEqual Less LessOrEqual", HALVES, floats([[0.5], [np.nan]]))
use("Equal Greater GreaterOrEqual Less LessOrEqual", WHOLE, DIVISORS)
use("And Or Xor", np.array([True, False]), np.array([[True], [False]]))
use("Not", truths(5))
use("IsNaN", ODD)
use("IsInf", ODD, detect_negative=[0], detect_positive=[0])
use("Where", truths(3, 1), X, real(4))
CAST = {"saturate": [0], "round_mode": ["down"]}
for source in [HALVES, WHOLE, 100 * WHOLE, truths(5)]:
    for target in map(np.dtype, ["float64", "int64", "int32", "int8", "bool"]):
        to = numpy_helper.from_array(np.zeros(1, target)).data_type
        use("Cast", source, needs={"to": to}, **CAST if target == np.float64 else {})
        use("CastLike", source, np.zeros(1, target), **CAST if target == np.float64 else {})

STATISTICS = [real(4), real(4), real(4), positive(4)]
use("BatchNormalization", IMAGE, *STATISTICS, epsilon=EPSILON, momentum=[0.5], training_mode=[0])
# With so little variance, the default ε matters.
use("BatchNormalization", real(3, 4), *STATISTICS[:3], positive(4) / 1e5)
for x in [IMAGE, IMAGE / 300]:
    NORM = {"epsilon": EPSILON, "stash_type": STASH}
    use("InstanceNormalization", x, real(4), real(4), epsilon=EPSILON)
    use("LayerNormalization", x, real(6), B=[real(6)], axis=[1, -2], outputs=3, **NORM)
    use("RMSNormalization", x, real(6), axis=[1, -2], **NORM)
    for count in [2, 4]:
        use("GroupNormalization", x, real(count), real(count), needs={"num_groups": 2}, **NORM)
use("LpNormalization", X * floats([[0], [1], [1]]), axis=AXIS, p=[1])

REDUCE = {"axes": [[1], [-1, 0], []], "keepdims": [0], "noop_with_empty_axes": ON}
for x in [X, np.array([[[-7, 2, 3], [1, 1, 1], [4, -9, 0]]])]:
    use("ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", x, **REDUCE)
    use("ReduceSumSquare", x, **REDUCE)
use("ReduceLogSum ReduceLogSumExp", positive(2, 3, 4), **REDUCE)
use("ReduceMax ReduceMin", truths(2, 3, 2), **REDUCE)
use("ReduceSum", np.array([2**48 + 1, 2**48]))
use("GlobalAveragePool GlobalMaxPool", X)
use("GlobalAveragePool GlobalMaxPool", IMAGE)
for axis in [0, -1]:
    use("CumSum", X, np.array(axis), exclusive=ON, reverse=ON)

SAME = ["SAME_UPPER", "SAME_LOWER", "VALID"]
WINDOW = {"auto_pad": SAME, "strides": [[2, 3], [3, 2]], "dilations": [[2, 1]]}
WINDOW["pads"] = [[1, 0, 0, 1], [1, 1, 1, 1]]
LINE = {"auto_pad": SAME, "strides": [[2], [3]], "dilations": [[2]], "pads": [[1, 0]]}
for x, kernel, window in [(IMAGE, [2, 3], WINDOW), (real(1, 4, 7), [2], LINE)]:
    pool = {"needs": {"kernel_shape": kernel}, "ceil_mode": ON, **window}
    use("AveragePool", x, count_include_pad=ON, **pool)
    use("MaxPool", x, storage_order=ON, outputs=2, **pool)
    conv = {"B": [real(4)], "kernel_shape": [kernel], **window}
    conv["group"] = [{"group": 2, "W": real(4, 2, *kernel)}]
    use("Conv", x, real(4, 4, *kernel), **conv)
    strides = [2] * len(kernel)
    conv["output_padding"] = [{"output_padding": [1] * len(kernel), "strides": strides}]
    shapes = [[2 * n - less for n in x.shape[2:]] for less in (0, 1)]
    conv["output_shape"] = [{"output_shape": shape, "strides": strides} for shape in shapes]
    use("ConvTranspose", x, real(4, 4, *kernel), **conv)
VOLUME = {"strides": [[2, 1, 2]], "dilations": [[2, 1, 1]], "pads": [[1, 0, 1, 0, 1, 1]]}
VOLUME |= {"auto_pad": SAME, "group": [{"group": 2, "W": real(4, 2, 2, 3, 2)}], "B": [real(4)]}
use("Conv ConvTranspose", real(2, 4, 5, 3, 4), real(4, 4, 2, 3, 2), **VOLUME)
use("DepthToSpace", real(1, 8, 2, 3), needs={"blocksize": 2}, mode=["CRD"])
use("SpaceToDepth", real(1, 2, 4, 6), needs={"blocksize": 2}, mode=["CRD"])
PAD = {"mode": ["edge", "reflect", "wrap"], "value": [1.5], "constant_value": [1.5]}
use("Pad", X, needs={"pads": [0, 1, 2, 1, 2, 0]}, axes=[[-1, 0, 1]], **PAD)
use("Pad", X, needs={"pads": [0, 1, -1, 0, -1, 2]}, **PAD)
RESIZE = {
    "mode": ["linear", "cubic"],
    "nearest_mode": ["round_prefer_ceil", "floor", "ceil"],
    "coordinate_transformation_mode": [
        *["half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
        *["tf_half_pixel_for_nn", {"coordinate_transformation_mode": "tf_crop_and_resize"}],
    ],
    "cubic_coeff_a": [{"cubic_coeff_a": -0.5, "mode": "cubic"}],
    "antialias": [{"antialias": 1, "mode": "linear"}, {"antialias": 1, "mode": "cubic"}],
    "exclude_outside": [{"exclude_outside": 1, "mode": "cubic"}],
    "extrapolation_value": [3.0],
    "roi": [floats([0, 0, 0, 0, 1, 1, 1, 1])],
}
for scales in [[1, 1, 2, 1.5], [1, 1, 0.7, 0.5], [1, 1, 1.1, 2.25]]:
    use("Resize", IMAGE[:1, :2], needs={"scales": floats(scales)}, **RESIZE)
for sizes in [[1, 2, 8, 4], [1, 2, 1, 12]]:
    use("Resize", IMAGE[:1, :2], needs={"sizes": sizes}, **RESIZE)
POLICY = {"keep_aspect_ratio_policy": ["not_larger", "not_smaller"], "mode": ["linear"]}
use("Resize", IMAGE, needs={"axes": [3, 2], "sizes": [9, 4]}, **POLICY)

HEADS = {"q_num_heads": 4, "kv_num_heads": 2}
PAST = {"past_key": real(2, 2, 2, 2), "past_value": real(2, 2, 2, 3)}
ATTENTION = {
    "attn_mask": [real(3, 4), truths(2, 1, 3, 4), real(3, 1), np.arange(12).reshape(3, 4) > 4],
    "is_causal": ON,
    "scale": [0.3],
    "softcap": [1.5],
    "softmax_precision": STASH,
    "qk_matmul_output_mode": [1, 2, 3],
    "left_window_size": [0, 1],
    "right_window_size": [0, 1],
    "nonpad_kv_seqlen": [[3, 4]],
    "outputs": 4,
}
use("Attention", real(2, 4, 3, 2), real(2, 2, 4, 2), real(2, 2, 4, 3), **ATTENTION)
use("Attention", real(2, 3, 8), real(2, 2, 4), real(2, 2, 6), needs=HEADS | PAST, **ATTENTION)
PART = {"rotary_embedding_dim": 2, "cos_cache": real(2, 3, 1), "sin_cache": real(2, 3, 1)}
ROTARY = [real(2, 3, 2), real(2, 3, 2)]
use("RotaryEmbedding", real(2, 2, 3, 4), *ROTARY, interleaved=ON, rotary_embedding_dim=[PART])
PLACES = {"num_heads": 2, "position_ids": [[0, 4, 2], [1, 1, 3]]}
use("RotaryEmbedding", real(2, 3, 8), real(5, 2), real(5, 2), needs=PLACES, interleaved=ON)
for name, gates, functions in [("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)]:
    # All lengths are 2, so that each shape fits both layouts.
    for count, direction in [(1, {"direction": ["reverse"]}), (2, {})]:
        state = [real(count, 2, 3), real(2, count, 3)]
        use(
            name,
            *[real(2, 2, 4), real(count, 3 * gates, 4), real(count, 3 * gates, 3)],
            needs={"hidden_size": 3} | ({} if direction else {"direction": "bidirectional"}),
            outputs=3,
            B=[real(count, 6 * gates)],
            P=[real(count, 9)],
            sequence_lens=[np.int32([2, 2]), np.int32([2, 1])],
            initial_h=[state[0], {"initial_h": state[1], "layout": 1}],
            initial_c=[state[0], {"initial_c": state[1], "layout": 1}],
            activations=[["Relu", "Sigmoid", "Sigmoid"][:functions] * count],
            activation_alpha=[[0.5]],
            activation_beta=[[0.5]],
            clip=[0.5],
            layout=ON,
            input_forget=ON,
            linear_before_reset=ON,
            **direction,
        )

LENGTHS = [np.array(n) for n in (3, 8)]
for signal in [real(2, 6, 5, 1), real(2, 6, 5, 2)]:
    use("DFT", signal, dft_length=LENGTHS, axis=[np.array(2)], inverse=ON, onesided=ON)
    for frame in [{"window": real(4)}, {"frame_length": np.array(5)}]:
        use("STFT", signal.reshape(2, 30, -1), np.array(3), needs=frame | {"onesided": 0})
use("STFT", real(2, 12, 1), np.array(2), real(4), np.array(4))
use("BlackmanWindow HammingWindow HannWindow", np.array(7), periodic=[0], output_datatype=STASH)
use("HammingWindow", np.array(6), alpha=[0.6], beta=[0.3])

TENSOR = numpy_helper.from_array(floats([1.5]))
CONSTANTS = {"value": TENSOR, "value_float": 0.5, "value_floats": [0.5, 2.0], "value_int": 3}
for name, value in (CONSTANTS | {"value_ints": [3, -1]}).items():
    use("Constant", needs={name: value})
use("ConstantOfShape", [2, 3], value=[TENSOR, numpy_helper.from_array(np.array([7]))])
use("Expand", real(3, 1), [2, 1, 4])
use("Expand", X, [1])
use("Flatten", X, axis=[0, 2, 3, -1, -3])
for ends in [np.array([7, -2, -3]), np.array([3, 3, 1]), floats([0.5, 2, 0.4])]:
    use("Range", *map(np.array, ends), stash_type=STASH)
for shape in [[0, -1], [4, 0, 2], [-1]]:
    use("Reshape", X, shape, allowzero=ON)
use("Reshape", real(0, 3), [3, 0], needs={"allowzero": 1})
use("Shape", X, start=[1, -1, -9, 9], end=[2, -1, 0, 9])
use("Squeeze", real(1, 3, 1, 2), axes=[[0], [-2, 0], []])
use("Tile", X, [2, 1, 3])
use("Transpose", X, perm=[[1, 2, 0]])
for axes in [[0], [4, 1], [-1, -4]]:
    use("Unsqueeze", X, needs={"axes": axes})

for axis in [1, -2]:
    use("Concat", X, real(2, 1, 4), real(2, 0, 4), X, needs={"axis": axis})
for indices in [np.array(-1), [[1, 0], [-2, 1]], [1, 0]]:
    use("Gather", X, indices, axis=AXIS)
use("GatherElements", X, rng.integers(-2, 2, (2, 2, 3)), axis=AXIS)
for indices in [[[1], [-2]], [[[0, -1]], [[1, 2]]], np.int32([[1], [0]])]:
    use("GatherND", X, indices, batch_dims=ON)
use("ScatterElements", X, [[[1], [0]], [[0], [-1]]], real(2, 2, 1), axis=[0, -1], reduction=["add"])
TWICE = [[[1], [0]], [[1], [0]]]
for reduction in ["add", "mul", "max", "min"]:
    use("ScatterElements", X, TWICE, real(2, 2, 1), needs={"reduction": reduction})
    use("ScatterND", X, [[1, -1], [0, 1], [1, 2]], real(3, 4), needs={"reduction": reduction})
use("ArgMax ArgMin", X.round(), axis=AXIS, keepdims=[0], select_last_index=ON)
for count in [{"k": 2}, {"K": [2]}]:
    use("TopK", X.round(), needs=count, outputs=2, axis=AXIS, largest=[0], sorted=ON)
use("ScatterND", X, [[1, -1], [0, 1]], real(2, 4), reduction=["add", "mul", "max", "min"])
STEPS = [[2, 1], [-1, -2], [1, -1]]
for starts, ends in [([0, 1], [2**62, -1]), ([-1, 9], [-(2**63), 0]), ([-9, -9], [9, -9])]:
    use("Slice", X, needs={"starts": starts, "ends": ends}, axes=[[2, 1], [-1, 0]], steps=STEPS)
use("Split", real(4, 4, 4), outputs=2, axis=AXIS, split=[[1, 3], [0, 4]], num_outputs=[2])
use("Split", real(7, 2), outputs=3, needs={"num_outputs": 3})
use("ReverseSequence", X, [2, 2, 2], batch_axis=[{"batch_axis": 1, "time_axis": 0}], time_axis=[0])
use("ReverseSequence", X, [3, 3], needs={"batch_axis": 0, "time_axis": 1})
use("ReverseSequence", X, [2, 1, 2])
use("Trilu", X, k=[np.array(k) for k in (1, -1, 9)], upper=[0])

for axis in [0, -1]:
    use("ConcatFromSequence", (X, X + 1), needs={"axis": axis}, new_axis=ON)
    use("SequenceAt", (X, real(2)), np.array(axis))
use("SequenceConstruct", X, real(2))
use("SequenceInsert", (X, real(2)), real(3), position=[np.array(n) for n in (0, 2, -2)])
use("SequenceLength", (X, X, X))
use("SplitToSequence", real(3, 3, 3), split=[np.array(2), [1, 2]], axis=AXIS, keepdims=[0])
use("Scaler", real(2, 3), needs={"offset": [1.0, 2.0, 3.0], "scale": [0.5, 2.0, -1.0]})
use("Scaler", real(2, 3), needs={"offset": [1.0], "scale": [0.5]})
use("ZipMap", real(2, 3), needs={"classlabels_int64s": [1, 3, 5]})
use("ZipMap", real(2, 3), needs={"classlabels_strings": ["a", "b", "c"]})
