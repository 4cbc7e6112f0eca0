; A linear congruential generator, for landscapes and clouds.
%include "voxel/voxel.inc"

MULTIPLIER          equ 1_664_525
INCREMENT           equ 1_013_904_223

variable random_state, 4

; in:   edi = limit, at most 65536
; out:  eax = a number from 0 up to the limit
leaf random_below
    changes_only rax
    imul    eax, [random_state], MULTIPLIER
    add     eax, INCREMENT
    mov     [random_state], eax
    shr     eax, 16
    imul    eax, edi
    shr     eax, 16
endproc
