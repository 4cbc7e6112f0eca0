; Blurred copies of the textures (mipmaps), for faces so far away that their texels would shimmer.
; Blur 1 has squares of 2x2 equal texels, and blur 2 of 4x4.
%include "voxel/render/render.inc"

variable textures, BLURS * TEXTURES * TEXELS

; The locals of square_blur.
struc Tally
    .counts:        resb 16                 ; the texels of each ramp, and the clear ones
    .shades:        resb 16                 ; the sum of their shades
endstruc

; Fill `textures`: all of them sharp, then all at each blur.
proc textures_init, rbx, rbp, r12
    alias   copy, rbx
    alias   side, rbp
    alias   texel, r12
    mov     copy.d, textures
    mov     side.d, 1
.blur:
    xor     texel.d, texel.d
.texel:
    lea     eax, [side - 1]
    imul    eax, TEXTURE_SIZE + 1
    test    eax, texel.d
    jnz     .next                           ; not the first of its square
    lea     edi, [texture_art + texel]
    lea     rsi, [copy + texel]
    mov     edx, side.d
    call    square_blur
.next:
    inc     texel.d
    cmp     texel.d, TEXTURES * TEXELS
    jb      .texel
    add     copy, texel
    add     side.d, side.d
    cmp     side.d, 1 << BLURS
    jb      .blur
endproc

; Fill a square with one ink: the ramp that most of its texels have, at the mean shade of those.
; in:   rdi = its first texel, rsi = the same in the copy, edx = its side
leaf square_blur, Tally_size
    alias   side, r8
    alias   rows, r9
    alias   best, r10
    mov     side.d, edx
%assign place 0
%rep Tally_size / 8
    mov     qword [rsp + place], 0
    %assign place place + 8
%endrep
%undef place
    mov     rows.d, side.d
    xor     best.d, best.d
.tally_row:
    mov     ecx, side.d
.tally:
    movzx   eax, byte [rdi + rcx - 1]
    mov     edx, eax
    shr     edx, 4
    and     eax, SHADES - 1
    inc     byte [rsp + Tally.counts + rdx]
    add     [rsp + Tally.shades + rdx], al
    loop    .tally
    add     rdi, TEXTURE_SIZE
    dec     rows.d
    jnz     .tally_row

.ramp:
    mov     al, [rsp + Tally.counts + rcx]
    cmp     al, [rsp + Tally.counts + best]
    cmova   best.d, ecx
    inc     ecx
    cmp     ecx, RAMPS
    jbe     .ramp
    movzx   ecx, byte [rsp + Tally.counts + best]
    movzx   eax, byte [rsp + Tally.shades + best]
    lea     eax, [rax * 2 + rcx]
    add     ecx, ecx
    xor     edx, edx
    div     ecx
    imul    best.d, SHADES
    add     eax, best.d

    mov     rows.d, side.d
.fill:
    mov     rdi, rsi
    mov     ecx, side.d
    rep stosb
    add     rsi, TEXTURE_SIZE
    dec     rows.d
    jnz     .fill
endproc
