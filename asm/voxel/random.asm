; Random numbers for landscapes and clouds, from a linear congruential generator.
%include "voxel/voxel.inc"

MULTIPLIER          equ 1_664_525
INCREMENT           equ 1_013_904_223

variable random_state, 4

; Draw a random number.
; in:   edi = limit, at most 65536
; out:  eax = a number from 0 to the limit less 1
leaf random_below
    changes_only rax
    imul    eax, [random_state], MULTIPLIER
    add     eax, INCREMENT
    mov     [random_state], eax
    shr     eax, 16
    imul    eax, edi
    shr     eax, 16
endproc
