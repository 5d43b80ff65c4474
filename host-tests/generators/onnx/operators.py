"""Writes fixtures/onnx/operators: each operator at least once, grouped by family."""

from collections.abc import Callable

import cases
import numpy as np
import onnx
from network import OPSET, Network

T = onnx.TensorProto
SMALL = np.arange(-9, 10, dtype=np.int32)


def functions(n: Network) -> list[str]:
    x = n.input(2, 5)
    unit = n.Sigmoid(x)
    anywhere = """Abs Asinh Atan Ceil Cos Cosh Erf Exp Floor Identity Neg Round Sign Sin Sinh Tanh
        Relu LeakyRelu ThresholdedRelu Elu Celu Selu HardSigmoid HardSwish Gelu Softplus Mish
        Softsign Shrink Softmax LogSoftmax Hardmax Dropout"""
    outputs = [n.node(kind, x)[0] for kind in anywhere.split()]
    outputs += [n.node(kind, unit)[0] for kind in ["Acos", "Asin", "Atanh", "Log", "Sqrt", "Tan"]]
    outputs += [n.Acosh(n.Reciprocal(unit)), n.Gelu(x, approximate="tanh")]
    return [*outputs, n.PRelu(x, n.normal(5)), n.Clip(x, -0.5, 0.5), n.Pow(unit, x), n.Pow(x, 3.0)]


def arithmetic(n: Network) -> list[str]:
    a, b = n.input(3, 4, among=SMALL), n.input(4, among=SMALL[SMALL != 0])
    odd = n.input(8, among=np.array([np.nan, np.inf, -np.inf, 1], np.float32))
    kinds = """Add Sub Mul Div Mod Max Min BitwiseAnd BitwiseOr BitwiseXor
        Equal Greater GreaterOrEqual Less LessOrEqual"""
    outputs = [n.node(kind, a, b)[0] for kind in kinds.split()]
    p, q, real, byte = n.Less(a, b), n.Cast(a, to=T.BOOL), n.CastLike(a, odd), n.Cast(a, to=T.UINT8)
    outputs += [n.And(p, q), n.Or(p, q), n.Xor(p, q), n.Not(p), n.Where(p, a, b), n.BitwiseNot(a)]
    outputs += [n.Sum(real, real, 1.5), n.Mean(real, 2.0), n.IsNaN(odd), n.IsInf(odd)]
    return [*outputs, n.Mod(a, b, fmod=1), n.BitShift(byte, np.uint8(2), direction="RIGHT")]


def newest(n: Network) -> list[str]:
    n.opset = 29
    a, b = n.input(2, 3), n.input(2, 3)
    outputs = [n.Expm1(a), n.Log1p(n.Abs(a)), n.Swish(a), n.SwiGLU(a, b), n.GeGLU(a, b)]
    return [
        *outputs,
        n.CumProd(a, 1),
        n.BitCast(a, to=T.INT32),
        n.Gemm(n.input(2, 2, 3), b, transB=1),
    ]


def oldest(n: Network) -> list[str]:
    n.opset = 9
    x = n.input(1, 2, 3, 4)
    positions = n.input(1, 2, 1, 4, among=np.arange(3))
    return [
        n.Softmax(x),
        n.Clip(x, min=0.0),
        n.Slice(x, starts=[1], ends=[-1], axes=[3]),
        n.Pad(x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=2.0),
        n.Unsqueeze(n.Squeeze(x, axes=[0]), axes=[2]),
        n.ReduceSum(x, axes=[1, 3]),
        n.Upsample(x, np.array([1, 1, 2, 1.5], np.float32), mode="linear"),
        n.Upsample(x, np.array([1, 1, 2, 3], np.float32)),
        n.Scatter(x, positions, n.normal(1, 2, 1, 4), axis=2),
        *n.node("TopK", x, k=2, outputs=2),
        *n.node("Split", x, axis=3, split=[1, 3], outputs=2),
    ]


def movement(n: Network) -> list[str]:
    x = n.input(1, 8, 2, 4)
    matrix = n.Reshape(x, [8, -1])
    shape = n.Concat(n.Shape(x, start=2), n.Constant(value_ints=[8]), axis=0)
    return [
        n.Add(n.Reshape(x, shape), n.ConstantOfShape(shape)),
        n.Add(n.Flatten(x), n.Cast(n.Range(0, n.Size(x), 1), to=T.FLOAT)),
        n.Add(n.Trilu(matrix, 1), n.EyeLike(matrix, k=-2)),
        n.Transpose(x, perm=[2, 0, 3, 1]),
        n.Expand(n.Slice(x, [-1, 3], [-9, 4], [1, 3], [-3, 1]), [2, 1, 1, 2]),
        n.Tile(n.Compress(matrix, [False, True, True], axis=0), [2, 2]),
        n.CenterCropPad(matrix, [3, 11]),
        *(n.DepthToSpace(x, blocksize=2, mode=mode) for mode in ["DCR", "CRD"]),
        n.SpaceToDepth(x, blocksize=2),
        *(n.Pad(x, [1, 2, 0, 3], "", [2, 3], mode=mode) for mode in ["reflect", "edge", "wrap"]),
    ]


def indexing(n: Network) -> list[str]:
    x, positions = n.input(4, 5), n.input(3, 2, among=np.arange(-4, 4))
    return [
        n.Gather(x, positions, axis=1),
        n.Gather(x, -1),
        n.GatherElements(x, positions),
        n.GatherND(x, positions),
        n.ScatterElements(x, positions, n.input(3, 2), axis=1, reduction="add"),
        n.ScatterND(x, positions, n.input(3), reduction="max"),
        n.OneHot(positions, 4, np.array([-1, 2], np.float32), axis=1),
        n.ReverseSequence(x, n.input(5, among=np.arange(1, 5))),
    ]


def reductions(n: Network) -> list[str]:
    x, ties = n.input(2, 3, 4), n.input(3, 6, among=np.array([0, 1, 2], np.float32))
    kinds = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
    return [
        *(n.node(f"Reduce{kind}", x, [0, -1], keepdims=0)[0] for kind in kinds),
        n.ReduceLogSum(n.Exp(x)),
        n.ArgMax(ties, axis=1),
        n.ArgMin(ties, select_last_index=1),
        n.CumSum(x, 1, exclusive=1, reverse=1),
        *n.node("TopK", ties, [4], outputs=2),
        *n.node("TopK", x, [2], axis=1, largest=0, outputs=2),
        n.GlobalAveragePool(x),
        n.GlobalMaxPool(x),
        n.LpPool(x, kernel_shape=[2], p=3),
    ]


def normalization(n: Network) -> list[str]:
    n.opset = 21
    x, (scale, bias, mean) = n.input(2, 4, 2, 3), n.normal(3, 4)
    return [
        n.BatchNormalization(x, scale, bias, mean, np.abs(n.normal(4))),
        n.InstanceNormalization(x, scale, bias),
        n.GroupNormalization(x, scale, bias, num_groups=2),
        *n.node("LayerNormalization", x, n.normal(2, 3), n.normal(2, 3), axis=2, outputs=3),
        n.MeanVarianceNormalization(x),
        n.LpNormalization(x, axis=1),
        n.LRN(x, size=3, alpha=0.5),
        n.GlobalLpPool(x),
    ]


def products(n: Network) -> list[str]:
    a, b, square = n.input(2, 3, 8), n.input(8, 3), n.input(3, 3)
    angles = n.normal(2, 3, 2)
    turned = n.RotaryEmbedding(a, np.cos(angles), np.sin(angles), num_heads=2, interleaved=1)
    return [
        n.MatMul(a, b),
        n.MatMul(n.RMSNormalization(a, n.normal(8)), n.normal(8, 5)),
        n.Gemm(b, n.normal(4, 8), n.normal(3, 1), transA=1, transB=1, alpha=0.5, beta=2.0),
        n.Einsum(a, b, square, equation="bij,jk,kk->ib"),
        n.Attention(turned, a, a, q_num_heads=2, kv_num_heads=2, is_causal=1),
    ]


def control(n: Network) -> list[str]:
    x, flag, count = n.input(4, 3), n.input(among=[True, False]), n.input(among=np.arange(5))
    then, otherwise, counted, halving, scan = (n.nested() for _ in range(5))
    branches = {
        "then_branch": then.returning([then.Neg(x)]),
        "else_branch": otherwise.returning([otherwise.Exp(x)]),
    }
    trip, more, total = counted.input(among=[0]), counted.input(among=[True]), counted.input(3)
    total = counted.Add(total, counted.Gather(x, trip))
    sums = counted.returning([counted.Identity(more), total, counted.Neg(total)])
    _, _, value = halving.input(among=[0]), halving.input(among=[True]), halving.input(4, 3)
    value = halving.Mul(value, 0.5)
    halves = halving.returning([halving.Greater(halving.ReduceMax(value, keepdims=0), 0.1), value])
    state = scan.Add(scan.Mul(scan.input(4), 0.5), scan.input(4))
    decay = scan.returning([state, scan.Tanh(state)])
    walk = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [1]}
    return [
        n.If(flag, **branches),
        n.If(n.Equal(n.Size(x), 12), **branches),
        *n.node("Loop", 4, True, n.normal(3), body=sums, outputs=2),
        n.Loop(count, True, x, body=halves),
        n.Loop("", flag, x, body=halves),
        *n.node("Scan", n.normal(4), x, body=decay, num_scan_inputs=1, outputs=2, **walk),
    ]


def local_functions(n: Network) -> list[str]:
    header = f'<domain: "local", opset_import: ["": {OPSET}, "local": 1]>'
    n.functions = [
        onnx.parser.parse_function(header + text)
        for text in [
            "Bend <slope: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }",
            """Layer <slope> (x, w, b) => (y) {
                t = Gemm (x, w, b)
                y = local.Bend <slope: float = @slope> (t)
            }""",
        ]
    ]
    x = n.node("local.Layer", n.input(2, 3), n.normal(3, 3), n.normal(3), slope=0.5)
    return n.node("local.Bend", *n.node("local.Layer", *x, n.normal(3, 2), slope=2.0))


def tree_modes(n: Network) -> list[str]:
    """A stump of each kind adds to a score of its own, with NaN sent either way."""
    stumps = [(mode, nan) for mode in ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"] for nan in (0, 1)]
    count = len(stumps)
    return n.node(
        "ai.onnx.ml.TreeEnsembleRegressor",
        n.input(6, 2, among=np.array([0.5, 1, 1.5, np.nan], np.float32)),
        n_targets=count,
        aggregate_function="AVERAGE",
        base_values=n.normal(count).tolist(),
        nodes_treeids=np.repeat(range(count), 3).tolist(),
        nodes_nodeids=[0, 1, 2] * count,
        nodes_featureids=[1, 0, 0] * count,
        nodes_values=[1.0, 0.0, 0.0] * count,
        nodes_modes=[kind for mode, _ in stumps for kind in (f"BRANCH_{mode}", "LEAF", "LEAF")],
        nodes_missing_value_tracks_true=[flag for _, nan in stumps for flag in (nan, 0, 0)],
        nodes_truenodeids=[1, 0, 0] * count,
        nodes_falsenodeids=[2, 0, 0] * count,
        target_treeids=np.repeat(range(count), 2).tolist(),
        target_nodeids=[1, 2] * count,
        target_ids=np.repeat(range(count), 2).tolist(),
        target_weights=n.normal(2 * count).tolist(),
    )


def integer_products(n: Network) -> list[str]:
    def draw(dtype: type[np.integer], *shape: int) -> cases.Array:
        # ONNX Runtime's x86 kernels saturate on larger weights.
        return n.random.integers(0, 64, shape).astype(dtype)

    x = n.input(1, 2, 4, 4, among=np.arange(256, dtype=np.uint8))
    return [
        n.ConvInteger(x, draw(np.uint8, 3, 2, 2, 2), np.uint8(9), np.uint8(30), pads=[1, 0, 0, 1]),
        n.MatMulInteger(x, draw(np.int8, 4, 3), np.uint8(200), draw(np.int8, 3)),
        n.MatMulInteger(x, n.input(2, 4, 2, among=np.arange(64, dtype=np.uint8))),
    ]


FAMILIES: list[Callable[[Network], list[str]]] = [
    *(functions, arithmetic, oldest, movement, indexing, reductions, normalization, products),
    *(control, local_functions, tree_modes, integer_products),
]


def main() -> None:
    folder = cases.FIXTURES / "operators"
    for family in FAMILIES:
        net = Network()
        options = {"options": "max_trips = 1000"} if family is control else {}
        cases.record(folder / family.__name__, net.model(family(net)), net.samples, **options)

    # ONNX Runtime does not have these yet.
    net = Network()
    cases.record_reference(folder / "newest", net.model(newest(net)), net.samples)


if __name__ == "__main__":
    main()
