; The interface of lib/: routines that need no platform. Each is described where it is defined.
%ifndef LIB_INC
%define LIB_INC
%include "macros.inc"

; strings.asm
public int_to_ascii, int_to_padded, hex_append, string_append, string_length, string_equal

; utf8.asm
public utf8_decode, utf8_encode, printable_character, string_append_printable

ASCII_DELETE        equ 0x7F        ; from this to LAST_CONTROL are control characters too
LAST_CONTROL        equ 0x9F
NO_BREAK_SPACE      equ 0xA0
BYTE_ORDER_MARK     equ 0xFEFF

; fixed.asm and trig.asm
public lut_mul, fp_div, abs_val, elapsed_ns
public init_trig, sin_table, cos_table

; colour.asm and palette_fit.asm
public colour_mix, cube_levels, palette_fit

; checksum.asm
public checksum

GOLDEN_RATIO        equ 0x9E3779B1  ; 2^32 / 1.618: multiply by it, and the top bits are a good hash

%endif
