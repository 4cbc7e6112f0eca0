; Blend one 8-bit image into another, 32 pixels at a time:
;
;   dst = (dst * (64 - weight) + src * weight + 32) >> 6
;
; void blend(uint8_t *dst, ptrdiff_t dst_stride, const uint8_t *src, ptrdiff_t src_stride,
;            int width, int height, int weight)
default rel
section .text
global blend
blend:
    movsxd  r8, r8d                 ; The upper half of an `int` argument is undefined.
    mov     r10d, [rsp + 8]         ; weight
    test    r9d, r9d
    jle     .done
    imul    eax, r10d, 255
    add     eax, 64                 ; al = 64 - weight, ah = weight
    vmovd   xmm4, eax
    vpbroadcastw ymm4, xmm4
    vpbroadcastw ymm5, [rounding]
    push    rbx
.row:
    xor     r11d, r11d              ; the column
.vector:
    lea     rax, [r11 + 32]
    cmp     rax, r8
    jg      .pixel
    vmovdqu ymm0, [rdi + r11]
    vmovdqu ymm1, [rdx + r11]
    vpunpckhbw ymm2, ymm0, ymm1
    vpunpcklbw ymm0, ymm0, ymm1
    vpmaddubsw ymm0, ymm0, ymm4
    vpmaddubsw ymm2, ymm2, ymm4
    vpmulhrsw ymm0, ymm0, ymm5
    vpmulhrsw ymm2, ymm2, ymm5
    vpackuswb ymm0, ymm0, ymm2
    vmovdqu [rdi + r11], ymm0
    mov     r11, rax
    jmp     .vector
.pixel:                             ; the last 0 to 31 of the row
    cmp     r11, r8
    jge     .next_row
    movzx   ebx, byte [rdi + r11]
    movzx   eax, byte [rdx + r11]
    sub     eax, ebx
    imul    eax, r10d
    add     eax, 32
    sar     eax, 6
    add     eax, ebx
    mov     [rdi + r11], al
    inc     r11
    jmp     .pixel
.next_row:
    add     rdi, rsi
    add     rdx, rcx
    dec     r9d
    jnz     .row
    pop     rbx
    vzeroupper
.done:
    ret

section .rodata
rounding: dw 512                    ; vpmulhrsw by this is (x + 32) >> 6
