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

/* Firmware keeps the top 128 KB of a 4 MB machine. */
ASSERT(kernel_end <= 4M - 128K, "the kernel no longer fits in 4 MB")
