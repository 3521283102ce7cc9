import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hone import _core
from hone._arguments import dense, dense_inputs, in_order, result
from hone._gpu import is_torch
from hone.results import TensorInfo


class Session:
    """A module and its state, from `Module.session`. The state stays on the module's device.

    It is called like its module, on tensors in host memory, but without the state, and for a
    decoder without `attention_mask` and `position_ids`. A call that fails changes nothing.
    """

    def __init__(
        self,
        session: _core.Session,
        all_inputs: Sequence[TensorInfo],
        executor: Callable[[], _core.Executor],
    ) -> None:
        inputs, outputs = session.describe()
        self.inputs = [TensorInfo(*tensor) for tensor in inputs]
        self.outputs = [TensorInfo(*tensor) for tensor in outputs]
        self._all_inputs = {info.name: info for info in all_inputs}
        self._session = session
        self._executor = executor
        self._lock = threading.Lock()

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Returns the output, or a tuple if there is not just one."""
        outputs = self.run(in_order(self.inputs, inputs, named))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run(
        self, inputs: Sequence[Any] | Mapping[str, Any], out: Sequence[Any] | None = None
    ) -> list[Any]:
        """Returns all the outputs. With `out`, it writes them into those contiguous tensors."""
        given = dense_inputs(self.inputs, inputs)
        with self._lock:
            if out is not None:
                self._session.run_into(self._executor(), given, out)
                return list(out)
            arrays = self._session.run(self._executor(), given)
        as_torch = any(map(is_torch, given))
        return [result(*each, as_torch) for each in zip(arrays, self.outputs, strict=True)]

    def feed(self, /, *inputs: Any, **named: Any) -> None:
        """Only updates the state, and skips the work that this does not need."""
        given = dense_inputs(self.inputs, in_order(self.inputs, inputs, named))
        with self._lock:
            self._session.feed(self._executor(), given)

    @property
    def length(self) -> int:
        """The tokens that a decoder has seen, or else the extent of the first state that grows."""
        with self._lock:
            return self._session.length

    def truncate(self, length: int) -> None:
        """Goes back to an earlier length. All state must be caches that grow in place."""
        with self._lock:
            self._session.truncate(length)

    def reset(self) -> None:
        """Forgets all state, and all that was set."""
        with self._lock:
            self._session.reset()

    def set(self, name: str, value: Any) -> None:
        """Copies `value` to an input that the session gives."""
        with self._lock:
            self._session.set(name, dense(value, name))

    def get(self, name: str) -> Any:
        """A copy of such an input, as a NumPy array."""
        with self._lock:
            return result(self._session.get(name), self._all_inputs[name], as_torch=False)
