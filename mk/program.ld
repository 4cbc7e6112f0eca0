/* A game's layout. Each segment has pages of its own in memory, so that no data is executable and
   no code writable, but in the file they follow one another with no padding. */

ENTRY(_start)

PHDRS {
    constants PT_LOAD FILEHDR PHDRS FLAGS(4);   /* r-- */
    code      PT_LOAD FLAGS(5);                 /* r-x */
    variables PT_LOAD FLAGS(6);                 /* rw- */
    stack     PT_GNU_STACK FLAGS(6);
}

SECTIONS {
    . = 0x400000 + SIZEOF_HEADERS;
    .rodata : { *(.rodata .rodata.*) } :constants
    . += CONSTANT(MAXPAGESIZE);
    .text : { *(.text .text.*) } :code
    . += CONSTANT(MAXPAGESIZE);
    .data : { *(.data .data.*) } :variables
    .bss : { *(.bss .bss.*) } :variables
}
