; The hotbar: the row of blocks to choose from, along the bottom of the canvas.
%include "voxel/render/render.inc"

ICONS_DOWN          equ 12                  ; an icon is at most 1/12 of the canvas's height,
ICONS_ACROSS        equ 13                  ; and 1/13 of its width
ICON_PANE           equ RAMP_WATER + SHADES - 1    ; the ink for a clear texel

; Draw an icon for each block, as large as fits. On a canvas too small for the smallest, draw none.
proc hotbar_draw, rbx, rbp, r12, r13
    alias   corner, rbx
    alias   blur, rbp
    alias   side, r12
    alias   block, r13
    xor     blur.d, blur.d
    mov     side.d, TEXTURE_SIZE
.fit:
    imul    eax, side.d, ICONS_DOWN
    cmp     eax, [canvas_height]
    ja      .halve
    imul    eax, side.d, ICONS_ACROSS
    cmp     eax, [canvas_width]
    jbe     .fits
.halve:
    shr     side.d, 1
    inc     blur.d
    cmp     blur.d, BLURS
    jb      .fit
    return

.fits:                                      ; each has a frame, shared with its neighbours
    mov     corner.d, [canvas_height]
    sub     corner.d, side.d
    sub     corner.d, 2
    imul    corner.d, [canvas_stride]
    lea     eax, [side + 1]
    imul    eax, -PLACEABLE_BLOCKS
    add     eax, [canvas_width]
    and     eax, -2
    lea     corner, [canvas + corner + rax]

    mov     block.d, 1
.block:
    mov     rdi, corner
    mov     esi, block.d
    mov     edx, blur.d
    call    icon_draw
    lea     corner, [corner + side * 2 + 2]
    inc     block.d
    cmp     block.d, PLACEABLE_BLOCKS
    jbe     .block
endproc

; Draw a block's icon with its frame, which is white if the block is the chosen one.
; in:   rdi = the top left pixel of its frame, esi = block, edx = blur
leaf icon_draw, rbx, rbp
    alias   texture, r8
    alias   side, r9
    alias   x, r10
    alias   y, r11
    alias   frame, rbx
    alias   first_x, rbp
    mov     ecx, edx
    lea     eax, [rsi * 3 - 3]
    movzx   texture.d, byte [block_textures + rax]
    imul    edx, TEXTURES
    add     texture.d, edx
    imul    texture.d, TEXELS
    add     texture.d, textures
    mov     side.d, TEXTURE_SIZE
    shr     side.d, cl

    mov     frame.d, COLOUR_DARK
    mov     first_x, -1
    sub     sil, [game + Game.block]
    jnz     .unchosen
    mov     frame.d, COLOUR_WHITE
.unchosen:
    cmp     sil, 1
    jne     .draw
    xor     first_x.d, first_x.d            ; do not draw over the chosen icon's white frame
.draw:
    mov     y, -1
.row:
    mov     x, first_x
.pixel:
    mov     eax, frame.d
    cmp     x, side
    jae     .put
    cmp     y, side
    jae     .put
    imul    eax, y.d, TEXTURE_SIZE
    add     eax, x.d
    shl     eax, cl
    movzx   eax, byte [texture + rax]
    cmp     eax, INK_CLEAR
    jne     .inked
    mov     eax, ICON_PANE
.inked:
    mov     al, [colour_map + rax]
.put:
    mov     [rdi + x * 2 + 2], al
    inc     x
    cmp     x, side
    jle     .pixel
    mov     eax, [canvas_stride]
    add     rdi, rax
    inc     y
    cmp     y, side
    jle     .row
endproc
