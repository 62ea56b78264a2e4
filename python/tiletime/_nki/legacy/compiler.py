"""`neuronxcc.nki.compiler`."""

from ..language.control import no_reorder as no_reorder
from . import allocation

sbuf, psum = allocation.sbuf, allocation.psum
allocation_scope = multi_buffer = allocation.allocation_scope
enable_stack_allocator = force_auto_alloc = skip_middle_end_transformations = allocation.compiler_option
