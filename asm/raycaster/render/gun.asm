; The gun in the player's hand, its flash, the crosshair, and the arrow that shows where a hit came
; from.
%include "raycaster/render/render.inc"

; The gun's full size, in pixels across and in art_rows.
GUN_COLUMNS         equ 24
GUN_ROWS            equ 17
FLASH_ROWS          equ 6
FLASH_OVERLAP       equ 2           ; rows of the flash that the muzzle hides
FULL_SIZE_ROWS      equ 2 * (GUN_ROWS + FLASH_ROWS - FLASH_OVERLAP)  ; the least view for that
RELOAD_DIP          equ 3           ; rows that the shotgun sinks while it is reloaded
CROSSHAIR_ARM       equ 2           ; pixels, on a PC
PALE_GREEN          equ 0xA8        ; a colour with this much green is a pale one

; Draw the gun at the bottom centre.
; in:   edi = 1 to draw it firing, else 0; esi = 1 to draw it being reloaded, else 0
proc gun_draw, rbx, rbp, r12, r13, Placement_size
    alias   firing, rbx
    alias   scale, rbp                        ; the size, Q8: 256 is the full size
    alias   gun_top, r12
    alias   gun_height, r13
    mov     firing.d, edi
    imul    gun_top.d, esi, RELOAD_DIP
    mov     edi, RAY_UNIT
    mov     r8d, [player_x]
    mov     r9d, [player_y]
    call    figure_shade
    mov     [rsp + Placement.shade], eax
    mov     dword [rsp + Placement.depth], 0

    imul    eax, [art_rows], 256
    xor     edx, edx
    mov     ecx, FULL_SIZE_ROWS
    div     ecx
    test    ah, ah
    jz      .scaled
    mov     al, 0                           ; beyond its full size, the scale is a whole number
.scaled:
    mov     scale.d, eax
    imul    eax, scale.d, GUN_COLUMNS
    add     eax, 128
    shr     eax, 8
    mov     [rsp + Placement.width], eax
    sub     eax, [view_width]
    neg     eax
    shr     eax, 1
    mov     [rsp + Placement.left], eax
    imul    scale.d, [pixel_rows]
    imul    gun_height.d, scale.d, GUN_ROWS
    shr     gun_height.d, 8
    imul    gun_top.d, scale.d
    shr     gun_top.d, 8
    add     gun_top.d, [view_height]
    sub     gun_top.d, gun_height.d
    test    firing.d, firing.d
    jz      .gun

    add     gun_top.d, [pixel_rows]         ; recoil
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
    mov     eax, shotgun_picture
    cmp     byte [weapon], WEAPON_PISTOL
    cmovne  edi, eax
    mov     rsi, rsp
    call    picture_draw
endproc

; Put the crosshair in the middle, in a colour that shows on what lies there. In a terminal it
; is text, which is finer than a pixel.
proc crosshair_draw, rbx, rbp, r12
    alias   x, rbx
    alias   y, rbp
    alias   ink, r12
    mov     x.d, [view_width]
    mov     y.d, [view_rows]
    shr     x.d, 1
    shr     y.d, 1
    imul    y.d, [canvas_cell_height]
    mov     eax, y.d
    imul    eax, [canvas_stride]
    add     rax, [view_origin]
    movzx   edi, word [rax + x * PIXEL_BYTES]
    call    contrasting_ink
    cmp     dword [canvas_cell_width], 1
    jne     .pixels
    shl     edi, 16
    lea     ecx, [rdi + rax]
    lea     edi, [x + 1]                    ; past the border
    mov     esi, [view_rows]
    shr     esi, 1
    inc     esi
    mov     edx, '+'
    tail_call text_glyph

.pixels:
    mov     ink.d, eax
    lea     edi, [x - CROSSHAIR_ARM]
    mov     esi, y.d
    mov     edx, 2 * CROSSHAIR_ARM + 1
    mov     ecx, 1
    mov     r8d, ink.d
    call    view_fill
    mov     edi, x.d
    lea     esi, [y - CROSSHAIR_ARM]
    mov     edx, 1
    mov     ecx, 2 * CROSSHAIR_ARM + 1
    mov     r8d, ink.d
    tail_call view_fill
endproc after_jump

; Draw an arrowhead that points to where the last hit came from: up for ahead, down for behind. It
; is a V of square dots, drawn twice: first larger and in black for an outline, then in pink.
proc hit_mark_draw, rbx, rbp, r12, r13, r14
    alias   right, rbx                        ; the direction, Q8
    alias   down, rbp
    alias   dot, r12                          ; which dot: from -arm to arm, with 0 at the tip
    alias   arm, r13
    alias   rim, r14                          ; 2 for the outline, then 0
    mov     edi, [hurt_x]
    mov     esi, [hurt_y]
    call    camera_space
    mov     ecx, eax
    neg     ecx
    mov     esi, 256
    call    step_along
    mov     right.d, edx
    mov     down.d, ecx
    mov     arm.d, [art_rows]
    shr     arm.d, 2
    mov     rim.d, 2
.layer:
    mov     dot.d, arm.d
    neg     dot.d
.dot:
    mov     eax, dot.d
    neg     eax
    cmovg   eax, dot.d
    lea     ecx, [rax + arm * 2]
    add     ecx, arm.d                      ; sets how far from the middle this dot is
    mov     esi, ecx
    imul    esi, down.d
    mov     eax, dot.d
    imul    eax, right.d
    add     esi, eax                        ; pixels below the middle, Q8
    mov     edi, [view_width]               ; to the sides there is more room
    shr     edi, 3
    add     edi, ecx
    imul    edi, right.d
    mov     eax, dot.d
    imul    eax, down.d
    sub     edi, eax

    mov     edx, arm.d
    shr     edx, 2
    lea     edx, [rdx + rim + 1]            ; the dot's side
    sar     edi, 7
    sub     edi, edx
    add     edi, [view_width]
    sar     edi, 1
    sar     esi, 7
    sub     esi, edx
    imul    esi, [pixel_rows]
    sar     esi, 1
    add     esi, [view_height]
    sar     esi, 1
    mov     ecx, edx
    imul    ecx, [pixel_rows]
    inc     ecx
    shr     ecx, 1
    mov     r8d, PINK
    test    rim.d, rim.d
    jz      .fill
    mov     r8b, BLACK
.fill:
    call    view_fill
    inc     dot.d
    cmp     dot.d, arm.d
    jle     .dot
    sub     rim.d, 2
    jz      .layer
endproc

; Choose a colour that shows against a pixel.
; in:   edi = the pixel's palette index
; out:  eax = BLACK if it is pale, else WHITE
leaf contrasting_ink
    changes_only rax, rcx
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
