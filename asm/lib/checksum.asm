; CRC-32, the same as zlib's. It works a bit at a time, which needs no table.
%include "lib.inc"

CRC_POLYNOMIAL      equ 0xEDB88320          ; with its bits reversed

; Compute the CRC-32 of some bytes.
; in:   rsi = bytes, edx = their count
; out:  eax = their CRC-32
leaf checksum
    changes_only rax, rcx, rdx, rsi
    or      eax, -1
    jmp     .more
.byte:
    xor     al, [rsi]
    inc     rsi
    mov     ecx, 8
.bit:
    shr     eax, 1
    jnc     .shifted
    xor     eax, CRC_POLYNOMIAL
.shifted:
    dec     ecx
    jnz     .bit
.more:
    sub     edx, 1
    jae     .byte
    not     eax
endproc
