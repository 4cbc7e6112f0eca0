"""Runs a WebAssembly module, through the C library in the `wasmtime` package.

That package's Python classes are not used: importing them takes longer than a small program's
whole run, and each call through them costs twenty times as much.
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable
from ctypes import POINTER, byref, c_size_t, c_uint64, c_void_p
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from harness.build import cache
from harness.errors import Error

#: A function of the host's, for the module to call. It takes two numbers and gives one.
Import = Callable[[int, int], int]

_HostFunction = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_void_p, POINTER(c_uint64), c_size_t)
_SLOTS, _WORDS_PER_SLOT = 16, 2  # Each argument or result has 16 bytes.
_OPAQUE_BYTES = 64  # room for any of wasmtime's handles
_RETURN_POINTERS = (
    *("wasm_engine_new", "wasm_importtype_module", "wasm_importtype_name", "wasm_importtype_type"),
    *("wasm_externtype_as_functype_const", "wasmtime_store_new", "wasmtime_store_context"),
    *("wasmtime_module_new", "wasmtime_module_serialize", "wasmtime_module_deserialize"),
    *("wasmtime_linker_new", "wasmtime_linker_define_func_unchecked", "wasmtime_trap_new"),
    *("wasmtime_linker_instantiate", "wasmtime_func_call_unchecked", "wasmtime_memory_data"),
)


class _Vector(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("data", c_void_p))

    def as_bytes(self) -> bytes:
        return ctypes.string_at(self.data, self.size)


class _Pointer(c_void_p):
    """ctypes turns a plain `c_void_p` into an int, which it would pass back as only 32 bits."""


def _library_path() -> Path:
    package = PathFinder.find_spec("wasmtime")
    found = Path(package.origin or "").parent.glob("*/_*wasmtime.*") if package else iter(())
    if path := next(found, None):
        return path
    raise Error("the decoder is not installed: pip install iced-x86, or on Arm, wasmtime")


class Instance:
    """One running module. The caller must keep two threads from using it at once."""

    def __init__(self, path: Path, imports: Callable[[str], Import]) -> None:
        """`imports` gives the host's function for a name. An exception from it stops the module."""
        self._library_path = _library_path()
        self._api = api = ctypes.PyDLL(str(self._library_path))
        for name in _RETURN_POINTERS:
            getattr(api, name).restype = _Pointer
        engine = api.wasm_engine_new()
        module = self._compiled(engine, path)
        self._context = api.wasmtime_store_context(api.wasmtime_store_new(engine, None, None))
        self._trap = c_void_p()
        self._failure: BaseException | None = None
        self._callbacks: list[object] = []
        self._instance = ctypes.create_string_buffer(_OPAQUE_BYTES)
        linker = api.wasmtime_linker_new(engine)
        self._define_imports(linker, module, imports)
        arguments = (linker, self._context, module, self._instance, byref(self._trap))
        if api.wasmtime_linker_instantiate(*arguments) or self._trap:
            raise Error(f"wasmtime cannot start {path}")
        self._memory = self._export("memory")
        self._values = (c_uint64 * (_SLOTS * _WORDS_PER_SLOT))()

    def _compiled(self, engine: _Pointer, path: Path) -> _Pointer:
        """Compiling takes a second, so the result is kept. wasmtime checks that it fits."""
        api, module, code = self._api, _Pointer(), path.read_bytes()
        version = f"{self._library_path.parent.name} {self._library_path.stat().st_size}"
        kept = cache.home("harness-decoder") / cache.digest(version.encode() + code)
        with contextlib.suppress(OSError):
            data = kept.read_bytes()
            if not api.wasmtime_module_deserialize(
                engine, data, c_size_t(len(data)), byref(module)
            ):
                return module
        if api.wasmtime_module_new(engine, code, c_size_t(len(code)), byref(module)):
            raise Error(f"wasmtime cannot compile {path}")
        serialized = _Vector()
        if not api.wasmtime_module_serialize(module, byref(serialized)):
            with contextlib.suppress(OSError):
                cache.write_whole(kept, serialized.as_bytes(), 0o666)
        return module

    def _define_imports(
        self, linker: _Pointer, module: _Pointer, imports: Callable[[str], Import]
    ) -> None:
        api, wanted = self._api, _Vector()
        api.wasmtime_module_imports(module, byref(wanted))
        for each in (_Pointer * wanted.size).from_address(wanted.data):
            group = _Vector.from_address(api.wasm_importtype_module(each).value).as_bytes()
            name = _Vector.from_address(api.wasm_importtype_name(each).value).as_bytes()
            signature = api.wasm_externtype_as_functype_const(api.wasm_importtype_type(each))
            callback = self._callback(imports(name.decode()))
            self._callbacks.append(callback)
            names = (group, c_size_t(len(group)), name, c_size_t(len(name)))
            api.wasmtime_linker_define_func_unchecked(
                linker, *names, signature, callback, None, None
            )

    def _callback(self, function: Import) -> object:
        def call(_data: int, _caller: int, values: Any, count: int) -> int | None:
            try:
                first = values[0] & 0xFFFF_FFFF if count else 0
                second = values[_WORDS_PER_SLOT] & 0xFFFF_FFFF if count > 1 else 0
                result = function(first, second)
            except BaseException as failure:
                self._failure = failure
                trap: int | None = self._api.wasmtime_trap_new(b"host", c_size_t(4)).value
                return trap
            if count:
                values[0] = result
            return None

        return _HostFunction(call)

    def _export(self, name: str) -> object:
        """A pointer to the handle of a function or a memory."""
        item, text = ctypes.create_string_buffer(_OPAQUE_BYTES), name.encode()
        self._api.wasmtime_instance_export_get(
            self._context, self._instance, text, c_size_t(len(text)), item
        )
        return byref(item, 8)  # after the byte that says which it is

    def function(self, name: str) -> Callable[..., int]:
        """It takes integers. Of its result, only as many bits count as the function returns."""
        call = self._api.wasmtime_func_call_unchecked
        values: Any = self._values
        trap = self._trap
        prepared = (self._context, self._export(name), values, c_size_t(_SLOTS), byref(trap))

        def invoke(*arguments: int) -> int:
            values[: _WORDS_PER_SLOT * len(arguments) : _WORDS_PER_SLOT] = arguments
            if call(*prepared) or trap:
                failure, self._failure, trap.value = self._failure, None, None
                raise failure or ValueError(f"{name} failed")
            result: int = values[0]
            return result

        return invoke

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(self._base() + address, size)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(self._base() + address, data, len(data))

    def _base(self) -> int:
        return int(self._api.wasmtime_memory_data(self._context, self._memory).value)
