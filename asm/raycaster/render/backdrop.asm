; What lies behind the walls: the sky, its stars, and a floor with one colour for each row.
%include "raycaster/render/render.inc"

CARPET_BANDS        equ 3
VIEWS_AROUND        equ FULL_TURN / VIEW_DEGREES
STARRY_SIXTEENTHS   equ 5           ; stars are in this much of the view, from the top
FOUR_PIXELS         equ 0x0001_0001_0001_0001

variable row_colours, MAX_PIXEL_ROWS * 8    ; each row's palette index, four times in a quadword

; Hash a number, for things that should look random but be the same in every frame.
; in:   edi = number
; out:  edx = the hash
leaf scatter
    changes_only rdx
    lea     edx, [rdi + 1]
    imul    edx, GOLDEN_RATIO
    imul    edx, edx
    bswap   edx
    imul    edx, GOLDEN_RATIO
endproc

; Fill row_colours.
; in:   edi = 1 if the muzzle flash lights the floor, else 0
proc backdrop_prepare, rbx, rbp
    alias   row, rbx
    alias   flash, rbp
    mov     flash.d, edi
    mov     row.d, [view_height]
.row:
    lea     edi, [row - 1]
    mov     esi, flash.d
    call    row_colour
    mov     rcx, FOUR_PIXELS
    imul    rax, rcx
    mov     [row_colours + (row - 1) * 8], rax
    dec     row.d
    jnz     .row
endproc

; Choose the colour of one row of the sky or the floor.
; in:   edi = row, esi = 1 if the muzzle flash lights the floor, else 0
; out:  eax = palette index
proc row_colour
    alias   drop, rcx                         ; half-pixels below the horizon
    lea     drop.d, [rdi * 2 + 1]
    sub     drop.d, [view_height]
    jg      .floor
    imul    eax, edi, 2 * SKY_STEPS
    xor     edx, edx
    div     dword [view_height]
    add     eax, SKY
    cmp     dword [hurt_shade], 0
    je      .done
    add     eax, SKY_HURT
.done:
    return

.floor:
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    je      .bands
    mov     edi, drop.d
    call    wall_height                     ; the same formula turns a height into a distance
    mov     edi, eax
    mov     esi, FLOOR_DIMMING
    call    distance_level
    jmp     .carpet
.bands:
    imul    eax, drop.d, CARPET_BANDS
    xor     edx, edx
    div     dword [view_height]
    add     eax, esi
    xor     eax, TIERS - 1                  ; the near band is tier 1
    add     eax, eax
.carpet:
    add     eax, LIT(CARPET)
    or      eax, [hurt_shade]
endproc

; Fill the view with the sky, its stars and a bare floor.
proc landscape_draw
    xor     edi, edi
    call    backdrop_prepare
    mov     edi, [view_height]
    tail_call backdrop_draw
endproc after_jump

; Paint the top of the view in the colours of its rows, with the stars.
; in:   edi = how many rows, at least to the horizon
leaf backdrop_draw
    alias   rows, rdx
    alias   quadwords, r8
    mov     rows.d, edi
    mov     quadwords.d, [view_width]
    shr     quadwords.d, 2
    inc     quadwords.d
    imul    r9d, quadwords.d, -8
    add     r9d, [canvas_stride]            ; from a row's end to the next one's start
    mov     esi, row_colours
    mov     rdi, [view_origin]
    ; Whole quadwords are written; the border hides the excess.
    sub     rdi, PIXEL_BYTES
.row:
    lodsq
    mov     ecx, quadwords.d
    rep stosq
    add     rdi, r9
    dec     rows.d
    jnz     .row
    tail_call stars_draw
endproc after_jump

; Draw the stars, which move as the player turns. A full turn is six views wide, and has one star in
; each six columns. So there are as many stars as the view has columns.
proc stars_draw
    alias   star, r8
    alias   column, r9                        ; the first of the star's six columns
    cmp     dword [hurt_shade], 0
    jne     .done
    mov     eax, [player_angle]
    mul     dword [view_width]
    mov     ecx, FULL_TURN
    div     ecx
    mov     star.d, eax
    imul    column.d, edx, -(0x1_0000 * VIEWS_AROUND / FULL_TURN)
    sar     column.d, 16
.star:
    mov     edi, star.d
    call    scatter
    movzx   eax, dh
    imul    eax, VIEWS_AROUND
    shr     eax, 8
    add     eax, column.d
    cmp     eax, [view_width]
    jae     .next
    mov     ecx, edx
    shr     ecx, 24
    imul    ecx, [view_height]
    imul    ecx, STARRY_SIXTEENTHS
    shr     ecx, 8 + 4
    test    edx, 3 << 16                    ; one in four is bright
    movzx   edx, word [row_colours + rcx * 8]
    jnz     .draw
    add     edx, BRIGHT_STAR - FAINT_STAR
.draw:
    add     edx, FAINT_STAR
    imul    ecx, [canvas_stride]
    add     rcx, [view_origin]
    mov     [rcx + rax * PIXEL_BYTES], dx
.next:
    inc     star.d
    cmp     star.d, [view_width]
    jb      .along
    xor     star.d, star.d
.along:
    add     column.d, VIEWS_AROUND
    cmp     column.d, [view_width]
    jl      .star
.done:
endproc
