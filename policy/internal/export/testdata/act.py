"""Runs exports for the tests: act.py FILE... reads FILE.in and writes FILE.out, both raw float64."""

import runpy
import sys

import numpy as np
import numpy.typing as npt


def run_in_steps(path: str, flat: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
    """Takes the inputs one after another, in two controllers side by side. A file named for it adds the status to the actions."""
    module = runpy.run_path(path.removesuffix(".onnx").removesuffix(".f32").removesuffix(".py") + ".py")
    memory, step, with_status = module["start"](2), module["step"], "steps-status" in path
    if with_status:

        def step_python(x: npt.NDArray[np.float64], kept: npt.NDArray[np.float64]) -> object:
            return *module["step"](x, kept), module["status"](x)

        step = step_python
    assert memory.shape == (2, module["MEMORY"]) and ("policy" in module) == (module["MEMORY"] == 0)
    if path.endswith(".onnx"):
        import onnx
        import onnxruntime  # type: ignore[import-untyped]

        model = onnx.shape_inference.infer_shapes(onnx.load(path))
        onnx.checker.check_model(model, full_check=True)
        doubles = any(value.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE for value in model.graph.value_info)
        assert doubles != (".f32." in path)
        assert not {"MatMul", "Gemm", "Einsum", "Conv"} & {node.op_type for node in model.graph.node}, "runtimes round these"
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

        def step_onnx(x: npt.NDArray[np.float64], kept: npt.NDArray[np.float64]) -> object:
            if module["MEMORY"] == 0:
                return *session.run(None, {"input": x.astype(np.float32)}), kept
            return session.run(None, {"input": x.astype(np.float32), "memory": kept.astype(np.float32)})

        step = step_onnx
    actions = []
    for row in flat.reshape(-1, module["POLICY_INPUTS"]):
        action, memory, *status = step(np.stack([-row, row]), memory)
        assert len(status) == with_status and np.isfinite(memory).all() and np.isfinite(action).all()
        actions.append(np.column_stack([action, *status])[1])
    return np.array(actions, dtype=np.float64)


def run_python(path: str, flat: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
    module = runpy.run_path(path)
    inputs = flat.reshape(-1, module["POLICY_INPUTS"])
    actions: npt.NDArray[np.float64] = module["policy"](inputs)
    assert actions.shape == (len(inputs), module["POLICY_ACTIONS"])
    assert module["policy"](inputs[0].tolist()).shape == (module["POLICY_ACTIONS"],)
    assert module["policy"](inputs[:0]).shape == (0, module["POLICY_ACTIONS"])
    try:
        module["policy"](np.zeros((2, inputs.shape[1] + 1)))
    except ValueError:
        return actions
    raise AssertionError("inputs of the wrong width were taken")


def run_onnx(path: str, flat: npt.NDArray[np.float64]) -> npt.NDArray[np.float64]:
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    inputs = flat.reshape(-1, session.get_inputs()[0].shape[1]).astype(np.float32)
    batches = [session.run(["action"], {"input": batch})[0] for batch in (inputs[:1], inputs[1:])]
    assert batches[0].dtype == np.float32
    return np.concatenate(batches).astype(np.float64)


for name in sys.argv[1:]:
    run = run_in_steps if "/steps-" in name.replace("\\", "/") else run_onnx if name.endswith(".onnx") else run_python
    run(name, np.fromfile(name + ".in")).tofile(name + ".out")
