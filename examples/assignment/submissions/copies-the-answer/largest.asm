%include "../../largest.asm"
