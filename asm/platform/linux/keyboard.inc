; A parsed escape sequence, which reader.asm passes to keyboard.asm and mouse.asm.
%ifndef KEYBOARD_INC
%define KEYBOARD_INC

SEQUENCE_FIELDS     equ 3
FIELD_PARTS         equ 3

; The numbers of "CSI prefix a:b:c ; d:e:f ; g:h:i final". Semicolons separate fields, and colons
; the parts of a field. A number that is left out is 0.
struc Sequence
    .key:       resd 1
    .shifted:   resd 1              ; the same key with Shift
    .base:      resd 1              ; the key in that place on a US keyboard
    .mouse_column:
    .modifiers: resd 1              ; 1 + MOD_*
    .action:    resd 1
    .unused:    resd 1
    .mouse_row: resd FIELD_PARTS
    .surplus:   resd 1              ; where any further numbers go
    .prefix:    resd 1              ; the last byte that was not part of a number, such as ?
    .field:     resd 1              ; the field and the part that are being read
    .part:      resd 1
endstruc

%endif
