"""Seeded input files for end-to-end runs of the commands."""

import numpy as np
import pandas as pd


def write_tables(directory, row_count, query_count, feature_count=2):
    """Write train.csv, whose `key` column has some duplicates, and queries.csv to `directory`."""
    generator = np.random.default_rng(0)
    train, queries = (
        pd.DataFrame(generator.random((count, feature_count))).add_prefix("x")
        for count in (row_count, query_count)
    )
    train["label"] = np.where(train["x0"] + generator.normal(0, 0.1, row_count) > 0.5, "high", "low")
    train["key"] = [f"k{key}" for key in generator.integers(0, 2 * row_count, row_count)]
    train.round(6).to_csv(directory / "train.csv", index=False)
    queries.round(6).to_csv(directory / "queries.csv", index=False)


def write_network(directory, widths):
    """Write a random ReLU network to net.onnx. Return a writer of properties: Y_0 >= `threshold` in a box."""
    import onnx

    generator, helper = np.random.default_rng(0), onnx.helper
    nodes, weights, tensor_name = [], [], "x"
    for layer, shape in enumerate(zip(widths, [*widths[1:], 1], strict=True)):
        matrix = (generator.normal(size=shape) * (2 / shape[0]) ** 0.5).astype(np.float32)
        weights.append(onnx.numpy_helper.from_array(matrix, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [tensor_name, f"w{layer}"], [tensor_name := f"z{layer}"]))
        if layer < len(widths) - 1:
            nodes.append(helper.make_node("Relu", [tensor_name], [tensor_name := f"a{layer}"]))
    graph_interface = [
        [helper.make_tensor_value_info(name, 1, [1, width])]
        for name, width in (("x", widths[0]), (tensor_name, 1))
    ]
    graph = helper.make_graph(nodes, "net", *graph_interface, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, directory / "net.onnx")

    def write_property(name, threshold):
        box = "(declare-const X_{0} Real) (assert (>= X_{0} -1)) (assert (<= X_{0} 1))\n"
        output = f"(declare-const Y_0 Real) (assert (>= Y_0 {threshold}))\n"
        (directory / name).write_text("".join(map(box.format, range(widths[0]))) + output)

    return write_property
