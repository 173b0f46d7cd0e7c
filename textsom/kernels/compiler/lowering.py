"""The translation of a kernel to LLVM IR, whose size determines most of the compile time."""

from collections import Counter
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs
from numba.core.lowering import Lower
from numba.np.arrayobj import load_item, store_item

_reference_counted_types: dict[Any, bool] = {}


def is_reference_counted(context: Any, value_type: Any) -> bool:
    """Return whether a value of `value_type` is or contains an array or another heap object."""
    if value_type not in _reference_counted_types:
        model = context.data_model_manager[value_type]
        _reference_counted_types[value_type] = model.contains_nrt_meminfo()
    return _reference_counted_types[value_type]


def _list_index_types(index_type: Any) -> Any:
    return index_type if isinstance(index_type, types.BaseTuple) else [index_type]


class KernelLower(Lower):
    """Numba's lowering, without the stack slots and struct copies that LLVM would remove."""

    def _find_singly_assigned_variable(self) -> None:
        """Keep a variable in a register if it has one assignment, which precedes all its uses."""
        super()._find_singly_assigned_variable()
        assignments = [
            (label, assignment)
            for label, block in self.blocks.items()
            for assignment in block.find_insts(ir.Assign)
        ]
        counts = Counter(assignment.target.name for _, assignment in assignments)
        self._borrowed_arguments = {
            assignment.target.name
            for _, assignment in assignments
            if isinstance(assignment.value, ir.Arg)
            and counts[assignment.target.name] == 1
            and self.typeof(f"arg.{assignment.value.name}") == self.typeof(assignment.target.name)
        }
        candidates = {
            name: label
            for label, assignment in assignments
            if counts[name := assignment.target.name] == 1 and not self._needs_release(name)
        }
        dominators = compute_cfg_from_blocks(self.blocks).dominators()
        for label, names in compute_use_defs(self.blocks).usemap.items():
            for name in names & candidates.keys():
                # Blocks are lowered in the order of their labels.
                if candidates[name] >= label or candidates[name] not in dominators[label]:
                    del candidates[name]
        self._singly_assigned_vars |= candidates.keys()

    def lower_assign(self, value_type: Any, assignment: Any) -> Any:
        if assignment.target.name in self._borrowed_arguments:
            return self.fnargs[assignment.value.index]  # the caller holds a reference
        return super().lower_assign(value_type, assignment)

    def delvar(self, name: str) -> None:
        if self._needs_release(name):
            super().delvar(name)

    def incref(self, value_type: Any, value: Any) -> None:
        if is_reference_counted(self.context, value_type):
            super().incref(value_type, value)

    def decref(self, value_type: Any, value: Any) -> None:
        if is_reference_counted(self.context, value_type):
            super().decref(value_type, value)

    def _needs_release(self, name: str) -> bool:
        return (
            self.context.enable_nrt
            and name not in self._borrowed_arguments
            and is_reference_counted(self.context, self.typeof(name))
        )

    def lower_getitem(
        self, result_type: Any, expression: Any, array: Any, index: Any, signature: Any
    ) -> Any:
        if not self._is_element_access(array, signature):
            return super().lower_getitem(result_type, expression, array, index, signature)
        pointer = self._emit_element_pointer(array, index, signature)
        element = load_item(self.context, self.builder, signature.args[0], pointer)
        return self.context.cast(self.builder, element, signature.return_type, result_type)

    def lower_setitem(self, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if not self._is_element_access(array, signature):
            return super().lower_setitem(array, index, value, signature)
        array_type, _, value_type = signature.args
        pointer = self._emit_element_pointer(array, index, signature)
        element = self._cast_var(value, value_type)
        element = self.context.cast(self.builder, element, value_type, array_type.dtype)
        return store_item(self.context, self.builder, array_type, element, pointer)

    def _is_element_access(self, array: Any, signature: Any) -> bool:
        """Return whether integers select one number of a contiguous array, with no bounds check."""
        array_type, index_types = self.typeof(array.name), _list_index_types(signature.args[1])
        return (
            type(array_type) is types.Array
            and array_type.layout == "C"
            and isinstance(array_type.dtype, types.Number | types.Boolean)
            and array_type.ndim == len(index_types) > 0
            and all(isinstance(axis_type, types.Integer) for axis_type in index_types)
            and not self.context.enable_boundscheck
        )

    def _emit_element_pointer(self, array: Any, index: Any, signature: Any) -> Any:
        builder, (array_type, index_type, *_) = self.builder, signature.args
        get_field = self.context.data_model_manager[array_type].get_field_position
        struct, index_value = self.loadvar(array.name), self._cast_var(index, index_type)
        is_tuple = isinstance(index_type, types.BaseTuple)
        values = cgutils.unpack_tuple(builder, index_value) if is_tuple else [index_value]
        indices = zip(values, _list_index_types(index_type), strict=True)
        offset = None
        for axis, (value, axis_type) in enumerate(indices):
            size = builder.extract_value(struct, [get_field("shape"), axis])
            word_type = types.intp if axis_type.signed else types.uintp
            position = self.context.cast(builder, value, axis_type, word_type)
            if axis_type.signed:
                is_negative = builder.icmp_signed("<", position, position.type(0))
                position = builder.select(is_negative, builder.add(position, size), position)
            offset = builder.add(builder.mul(offset, size), position) if axis else position
        return builder.gep(builder.extract_value(struct, get_field("data")), [offset])
