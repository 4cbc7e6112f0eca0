; The gun in the player's hand, its flash, and the crosshair.
%include "raycaster/render/render.inc"

extern canvas_cell_height, canvas_stride, figure_shade, picture_draw, text_glyph
extern flash_picture, gun_picture, lit_colours, player_x, player_y
extern view_height, view_origin, view_rows, view_width

; Their full size, in text cells.
GUN_COLUMNS         equ 24
GUN_ROWS            equ 17
FLASH_ROWS          equ 6
FLASH_OVERLAP       equ 2           ; rows of the flash that the muzzle hides
FULL_SIZE_ROWS      equ 2 * (GUN_ROWS + FLASH_ROWS - FLASH_OVERLAP)  ; the least view for it
GROW_SHIFT          equ 6           ; it grows by its size again for each 64 rows
PALE_GREEN          equ 0xA8        ; a colour with this much green is a pale one

; Draw the gun at the bottom centre.
; in:   edi = 1 to draw it firing, else 0
proc gun_draw, rbx, rbp, r12, r13, Placement_size
    alias firing, rbx
    alias scale, rbp                        ; pixels down for a row of the full size, Q8
    alias gun_top, r12
    alias gun_height, r13
    mov     firing.d, edi
    mov     edi, RAY_UNIT
    mov     r8d, [player_x]
    mov     r9d, [player_y]
    call    figure_shade
    mov     [rsp + Placement.shade], eax
    mov     dword [rsp + Placement.depth], 0

    mov     eax, [view_rows]
    imul    scale.d, eax, 256 / FULL_SIZE_ROWS
    cmp     eax, FULL_SIZE_ROWS
    jb      .scaled
    shr     eax, GROW_SHIFT
    cmp     eax, 1
    adc     eax, 0
    imul    scale.d, eax, 256
.scaled:
    imul    eax, scale.d, GUN_COLUMNS
    add     eax, 128
    shr     eax, 8
    mov     [rsp + Placement.width], eax
    sub     eax, [view_width]
    neg     eax
    shr     eax, 1
    mov     [rsp + Placement.left], eax
    imul    scale.d, [canvas_cell_height]
    imul    gun_height.d, scale.d, GUN_ROWS
    shr     gun_height.d, 8
    mov     gun_top.d, [view_height]
    sub     gun_top.d, gun_height.d
    test    firing.d, firing.d
    jz      .gun

    add     gun_top.d, [canvas_cell_height] ; recoil
    imul    eax, scale.d, FLASH_ROWS
    add     eax, 128
    shr     eax, 8
    mov     [rsp + Placement.height], eax
    imul    ecx, scale.d, FLASH_OVERLAP
    shr     ecx, 8
    add     ecx, gun_top.d
    sub     ecx, eax
    mov     [rsp + Placement.top], ecx
    mov     edi, flash_picture
    mov     rsi, rsp
    call    picture_draw
.gun:
    mov     [rsp + Placement.top], gun_top.d
    mov     [rsp + Placement.height], gun_height.d
    mov     edi, gun_picture
    mov     rsi, rsp
    call    picture_draw
endproc

; Put the crosshair in the middle, as text on the colour that lies there.
proc crosshair_draw
    alias column, r8
    alias row, r9
    mov     column.d, [view_width]
    mov     row.d, [view_rows]
    shr     column.d, 1
    shr     row.d, 1
    mov     eax, row.d
    imul    eax, [canvas_cell_height]
    imul    eax, [canvas_stride]
    add     rax, [view_origin]
    movzx   edi, word [rax + column * PIXEL_BYTES]
    call    contrasting_ink
    shl     edi, 16
    lea     ecx, [rdi + rax]
    lea     edi, [column + 1]               ; past the border
    lea     esi, [row + 1]
    mov     edx, '+'
    return  text_glyph
endproc noreturn

; in:   edi = a pixel of the scene
; out:  eax = BLACK if it is pale, else WHITE; of the other registers only rcx changes
leaf contrasting_ink
    lea     ecx, [rdi - GOLD]
    cmp     ecx, MAP_INK - GOLD
    jb      .pale
    mov     ecx, edi
    shr     ecx, 8
    jz      .dark
    test    edi, BANK_BIT
    jz      .green
    add     ecx, BANK_COLOURS
.green:
    dec     ecx
    cmp     byte [lit_colours + rcx * 4 + 1], PALE_GREEN
    jae     .pale
.dark:
    mov     eax, WHITE
    return
.pale:
    mov     eax, BLACK
endproc
