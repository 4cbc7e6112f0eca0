/* The loader copies the file to 1 MB as it lies, from the Multiboot header to
   kernel_loaded_end, and zeroes the rest. The ELF wrapping is for GDB and the harness. */
ENTRY(boot)

PHDRS {
    image PT_LOAD FLAGS(5);
    zeroed PT_LOAD FLAGS(6);
}

SECTIONS {
    . = 1M;
    .text : { *(.multiboot) *(.text) } :image
    .rodata : { *(.rodata) } :image
    kernel_loaded_end = .;

    /* An emulator slows down on stores into a page that also holds code. */
    .bss ALIGN(4K) : { *(.pages) *(.bss) } :zeroed
    kernel_end = .;
}

/* The link line says how much memory the game is promised. Firmware keeps the top 128 KB. */
ASSERT(kernel_end <= megabytes * 1M - 128K, "the kernel no longer fits in its memory")
