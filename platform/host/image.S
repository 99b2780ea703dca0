// The stub's image, as built by mk/stub.mk.

	.section .rodata
	.balign 16
	.globl stub_image, stub_image_end
stub_image:
	.incbin STUB_IMAGE
stub_image_end:

	.section .note.GNU-stack, "", @progbits
