"""A Numba code library that runs LLVM's optimiser once, and only on code that needs it.

Numba's own library simplifies each function at -O3, and then optimises the linked module twice. It
does so for the kernel, for the wrapper that unboxes Python arguments, and for each of Numba's
helpers, such as the implementation of `np.zeros`, which only ever runs inlined in a kernel.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary

_WRAPPER_MODULE_NAME = "wrapper"


class KernelLibrary(JITCodeLibrary):
    """The LLVM module of one kernel or helper, with everything that it calls."""

    _shared_module: Any
    is_entry_point = False
    """Whether Python calls the function. Others are optimised only within their callers."""

    def add_ir_module(self, ir_module: Any) -> None:
        if ir_module.name == _WRAPPER_MODULE_NAME:
            for function in ir_module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")
                    function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, module: Any) -> None:
        """Promote stack slots to registers, and cancel pairs of reference count operations."""
        module.data_layout = self._codegen._data_layout
        if module.name == _WRAPPER_MODULE_NAME:
            return
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if self.is_entry_point:
            passes, pass_builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, pass_builder)

    def _finalize_final_module(self) -> None:
        is_loaded_from_cache = self._shared_module is not None
        if not self.is_entry_point and not is_loaded_from_cache:
            # Callers link a copy. LLVM generates no machine code for `available_externally`.
            self._shared_module = self._final_module.clone()
            for function in self._shared_module.functions:
                if not function.is_declaration and function.linkage == llvm.Linkage.external:
                    function.linkage = "linkonce_odr"
            for function in self._final_module.functions:
                if not function.is_declaration:
                    function.linkage = "available_externally"
        super()._finalize_final_module()
