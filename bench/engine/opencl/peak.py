"""An OpenCL device's peak multiply-add throughput, with every operand in a register."""

from typing import Any

import pyopencl as cl

_CHAINS, _STEPS, _ITEMS = 12, 2048, 1 << 13  # enough independent chains to hide the latency of each
_SOURCE = """
kernel void peak(global VECTOR* result) {
  const VECTOR a = result[0], b = result[1];
  VECTOR sums[CHAINS], total = 0;
  _Pragma("unroll") for (int i = 0; i < CHAINS; ++i) sums[i] = i + get_global_id(0);
  for (int step = 0; step < STEPS; ++step)
    _Pragma("unroll") for (int i = 0; i < CHAINS; ++i) sums[i] = sums[i] * a + b;
  _Pragma("unroll") for (int i = 0; i < CHAINS; ++i) total += sums[i];
  result[2 + get_global_id(0)] = total;
}
"""


class Peak:
    def __init__(self, device_name: str) -> None:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        context = cl.Context([next(device for device in devices if device.name.strip() == device_name)])
        self._queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        self._result = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(64 * (_ITEMS + 2)))
        self._kernels: dict[int, Any] = {}
        for width in (1, 4, 8, 16):
            vector = f"float{width}" if width > 1 else "float"
            options = [f"-DVECTOR={vector}", f"-DCHAINS={_CHAINS}", f"-DSTEPS={_STEPS}", "-w"]
            self._kernels[width] = cl.Program(context, _SOURCE).build(options).peak

    def macs_per_second(self) -> float:
        """The best of a few runs at each width of vector."""
        rates = []
        for width, kernel in [*self._kernels.items()] * 3:
            event = kernel(self._queue, (_ITEMS,), (64,), self._result)
            event.wait()
            rates.append(
                _ITEMS * _STEPS * _CHAINS * width / (1e-9 * (event.profile.end - event.profile.start))
            )
        return float(max(rates))
