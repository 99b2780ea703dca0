/* One flat, position-independent, read-only image that starts with its header. */
SECTIONS {
	. = 0;
	.image : { *(.header) *(.text .text.*) *(.rodata .rodata.*) }
	.writable : { *(.data .data.* .bss .bss.*) }
	ASSERT(SIZEOF(.writable) == 0, "the stub can have no writable data")
	/DISCARD/ : { *(.note .note.* .comment .eh_frame) }
}
