; What lies behind the walls: the sky, its stars and the floor.
%include "raycaster/render/render.inc"

extern canvas_cell_height, canvas_stride, covered_bottom, covered_top
extern distance_level, hurt_shade, tile_cache, tile_fill
extern player_angle, player_x, player_y
extern view_height, view_origin, view_width, wall_height

CARPET_BANDS        equ 3
CHECK_BIT           equ 1 << 8      ; tells the carpet's two tones apart
FLOOR_SHIFT         equ 32 - MAP_SHIFT  ; floor places are Q27, so that they wrap with the map
GOLDEN_RATIO        equ 0x9E37_79B1
VIEWS_AROUND        equ 360 / 60
STARRY_SIXTEENTHS   equ 5           ; of the view's height

struc FloorRow
    .distance:      resq 1          ; x1024
    .level:         resd 1
    .mask:          resd 1          ; drops the checks where a row spans more than one
endstruc

variable row_colours, MAX_PIXEL_ROWS * PIXEL_BYTES
variable floor_rows, MAX_PIXEL_ROWS * FloorRow_size

; Hash a number.
; in:   edi = number
; out:  edx = 32 scattered bits; no other register changes
leaf scatter
    lea     edx, [rdi + 1]
    imul    edx, GOLDEN_RATIO
    imul    edx, edx
    bswap   edx
    imul    edx, GOLDEN_RATIO
endproc

; Paint the whole view in the colours of its rows, and remember them.
; in:   edi = 1 if the muzzle flash lights the floor, else 0
proc backdrop_draw, rbx, rbp, r12
    alias row, rbx
    alias flash, rbp
    alias pixels, r12
    mov     flash.d, edi
    mov     pixels, [view_origin]
    sub     pixels, PIXEL_BYTES             ; whole rows of the canvas: the border hides their ends
    xor     row.d, row.d
.row:
    mov     edi, row.d
    mov     esi, flash.d
    call    row_prepare
    mov     [row_colours + row * PIXEL_BYTES], ax
    mov     rcx, 0x0001_0001_0001_0001
    imul    rax, rcx
    mov     rdi, pixels
    mov     ecx, [canvas_stride]
    shr     ecx, 3
    rep stosq
    mov     pixels, rdi
    inc     row.d
    cmp     row.d, [view_height]
    jb      .row

    mov     edi, covered_top
    mov     ecx, [view_width]
    mov     eax, row.d
    rep stosd
    mov     edi, covered_bottom
    mov     ecx, [view_width]
    xor     eax, eax
    rep stosd
endproc

; Give a row's colour, and below the horizon fill in its FloorRow.
; in:   edi = row, esi = 1 if the muzzle flash lights the floor, else 0
; out:  eax = palette index
proc row_prepare
    alias floor_row, r8
    alias flash, r9
    alias drop, rcx                         ; half-pixels below the horizon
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
    mov     flash.d, esi
    imul    floor_row.d, edi, FloorRow_size
    mov     edi, drop.d
    call    wall_height                     ; the projection is its own inverse
    mov     [floor_rows + floor_row + FloorRow.distance], rax
    imul    edx, drop.d, RAY_UNIT / 5       ; a row spans 2 * distance / drop
    cmp     edx, eax
    sbb     edx, edx
    and     edx, CHECK_BIT
    not     edx
    mov     [floor_rows + floor_row + FloorRow.mask], edx
    mov     edi, eax
    mov     esi, -1
    call    distance_level
    mov     [floor_rows + floor_row + FloorRow.level], eax
    cmp     dword [canvas_cell_height], LOOK_SHADE
    jne     .carpet
    imul    eax, drop.d, CARPET_BANDS
    xor     edx, edx
    div     dword [view_height]
    add     eax, flash.d
    xor     eax, TIERS - 1                  ; the near band is tier 1
    add     eax, eax
.carpet:
    add     eax, LIT(CARPET)
    or      eax, [hurt_shade]
endproc

; Fill the view with the sky, its stars and a bare floor.
proc landscape_draw
    xor     edi, edi
    call    backdrop_draw
    return  stars_draw
endproc noreturn

; Paint part of a column in the colours of its rows.
; in:   edi = column, esi = first row, edx = the row after the last, at least one more
leaf backdrop_restore
    alias stride, r8
    mov     stride.d, [canvas_stride]
    mov     ecx, edx
    sub     ecx, esi
    mov     eax, esi
    imul    eax, stride.d
    lea     edi, [rax + rdi * PIXEL_BYTES]
    add     rdi, [view_origin]
    lea     esi, [row_colours + rsi * PIXEL_BYTES]
.pixel:
    movsw
    lea     rdi, [rdi + stride - PIXEL_BYTES]
    loop    .pixel
endproc

; Paint a column's floor in half blocks: follow its ray over the tiles.
; in:   edi = column, esi = first row; edx, ecx = direction x and y, x1024
proc floor_draw, rbx, rbp, r12, r13, r14, r15
    alias pixel, rbx
    alias row, rbp
    alias rows_end, r12
    alias direction, r13                    ; y in the upper half and x in the lower, as is
    alias place, r14
    alias stride, r15
    imul    row.d, esi, FloorRow_size
    imul    rows_end.d, [view_height], FloorRow_size
    mov     stride.d, [canvas_stride]
    imul    esi, stride.d
    lea     pixel.d, [rsi + rdi * PIXEL_BYTES]
    add     pixel, [view_origin]
    movsxd  direction, edx
    shl     rcx, 32
    add     direction, rcx
    shl     direction, FLOOR_SHIFT - 2 * RAY_SHIFT
    mov     place, [player_y]
    shl     place, 32
    add     place, [player_x]
    shl     place, FLOOR_SHIFT - 8
    cmp     row.d, rows_end.d
    jae     .done
.pixel:
    mov     rdi, [floor_rows + row + FloorRow.distance]
    imul    rdi, direction
    add     rdi, place
    mov     eax, edi
    shr     rdi, 64 - TILE_MAP_SHIFT
    shld    edi, eax, TILE_MAP_SHIFT
    movzx   eax, word [tile_cache + rdi * 2]
    and     eax, [floor_rows + row + FloorRow.mask]
    jz      .unknown
.known:
    add     eax, [floor_rows + row + FloorRow.level]
    mov     [pixel], ax
    add     pixel, stride
    add     row.d, FloorRow_size
    cmp     row.d, rows_end.d
    jb      .pixel
.done:
    return
.unknown:
    call    tile_fill
    and     eax, [floor_rows + row + FloorRow.mask]
    jmp     .known
endproc noreturn

; Draw the stars that no wall hides. The sky is six views around, with one star in each
; six columns, so there are as many stars as the view has columns.
proc stars_draw
    alias star, r8
    alias column, r9                        ; the first of its six
    cmp     dword [hurt_shade], 0
    jne     .done
    mov     eax, [player_angle]
    mul     dword [view_width]
    mov     ecx, 360
    div     ecx
    mov     star.d, eax
    imul    column.d, edx, -(0x1_0000 * VIEWS_AROUND / 360)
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
    cmp     ecx, [covered_top + rax * 4]
    jae     .next
    mov     [covered_top + rax * 4], ecx
    test    edx, 3 << 16                    ; one in four is bright
    movzx   edx, word [row_colours + rcx * PIXEL_BYTES]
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
