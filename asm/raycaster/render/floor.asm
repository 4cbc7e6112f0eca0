; The floor of the pixel look. All of one row of the screen shows floor at the same distance, along
; a straight line over the map. So a row is painted one light tile (a quarter of a cell) at a time,
; with a single `rep stosw` for each.
%include "raycaster/render/render.inc"

PLACE_SHIFT         equ 32 - MAP_SHIFT  ; positions here are Q27, so that 32 bits wrap with the map
WITHIN_TILE         equ (1 << (32 - TILE_MAP_SHIFT)) - 1
CHECKED_SPAN        equ 5           ; checks are drawn in rows under 2/5 of a cell deep

; How a row of pixels moves over the map, along one axis.
struc Track
    .place:         resd 1          ; the position under the middle of the next pixel
    .step:          resd 1          ; for each pixel
    .speed:         resd 1          ; the step's absolute value, at least 1
    .flip:          resd 1          ; xor with .place gives the distance to its tile's edge
endstruc

; Paint the floor, from the bottom row up. Columns at the sides in which z_buffer shows a nearer
; wall are skipped.
proc floor_draw, rbx, rbp, r12
    alias   row, rbx
    alias   left, rbp                         ; the outermost columns that see this far
    alias   right, r12
    mov     row.d, [view_height]
    xor     left.d, left.d
    mov     right.d, [view_width]
.row:
    dec     row.d
    lea     edi, [row * 2 + 1]
    sub     edi, [view_height]              ; half-pixels below the horizon
    jle     .done
    call    wall_height                     ; the same formula turns a height into a distance
    dec     left.d
.narrow_left:
    inc     left.d
    cmp     left.d, right.d
    jae     .done
    cmp     [z_buffer + left * 4], eax
    jbe     .narrow_left
.narrow_right:
    dec     right.d
    cmp     [z_buffer + right * 4], eax
    jbe     .narrow_right
    inc     right.d

    mov     edi, row.d
    mov     esi, eax
    mov     edx, left.d
    mov     ecx, right.d
    call    floor_row_draw
    jmp     .row
.done:
endproc

; Paint part of one row of the floor.
; in:   edi = row, esi = its distance x1024; edx = first column, ecx = the one after the last
proc floor_row_draw, rbx, rbp, r12, r13, 2 * Track_size
    %define x_track rsp
    %define y_track rsp + Track_size
    alias   pixel, rbx
    alias   pixels_left, rbp
    alias   level, r12
    alias   mask, r13                         ; clears CHECK_BIT far away, where checks would shimmer
    alias   distance, r8
    alias   column, r9
    mov     distance.d, esi
    mov     column.d, edx
    mov     pixels_left.d, ecx
    sub     pixels_left.d, edx
    lea     eax, [rdi * 2 + 1]
    imul    edi, [canvas_stride]
    lea     pixel.d, [rdi + column * PIXEL_BYTES]
    add     pixel, [view_origin]
    sub     eax, [view_height]
    imul    eax, RAY_UNIT / CHECKED_SPAN    ; a row's depth is 2 * distance / half-pixels
    cmp     eax, esi
    sbb     mask.d, mask.d
    and     mask.d, CHECK_BIT
    not     mask.d
    mov     edi, esi
    mov     esi, FLOOR_DIMMING
    call    distance_level
    mov     level.d, eax

    lea     rdi, [x_track]
    mov     esi, [player_x]
    mov     ecx, [camera_cos]
    imul    eax, [camera_sin], -1
    call    track_begin
    lea     rdi, [y_track]
    mov     esi, [player_y]
    mov     ecx, [camera_sin]
    mov     eax, [camera_cos]
    call    track_begin

.tile:
    mov     edi, [y_track + Track.place]
    mov     eax, [x_track + Track.place]
    shr     edi, 32 - TILE_MAP_SHIFT
    shld    edi, eax, TILE_MAP_SHIFT
    movzx   esi, word [tile_cache + rdi * 2]
    and     esi, mask.d
    jz      .unknown
    xor     eax, [x_track + Track.flip]     ; count the pixels until either axis leaves the tile
    and     eax, WITHIN_TILE
    cdq
    div     dword [x_track + Track.speed]
    lea     ecx, [rax + 1]
    mov     eax, [y_track + Track.place]
    xor     eax, [y_track + Track.flip]
    and     eax, WITHIN_TILE
    cdq
    div     dword [y_track + Track.speed]
    inc     eax
    cmp     eax, ecx
    cmovb   ecx, eax

    mov     eax, [x_track + Track.step]
    imul    eax, ecx
    add     [x_track + Track.place], eax
    mov     eax, [y_track + Track.step]
    imul    eax, ecx
    add     [y_track + Track.place], eax
    lea     eax, [rsi + level]
    mov     rdi, pixel
    sub     pixels_left.d, ecx
    jbe     .last
    rep stosw
    mov     pixel, rdi
    jmp     .tile
.unknown:
    call    tile_fill
    jmp     .tile
.last:
    add     ecx, pixels_left.d
    rep stosw
endproc

; Set up a Track for the first pixel of a row.
; in:   rdi = Track *, esi = the player's position on that axis, Q8; r8d = distance x1024; r9d =
;       column; ecx, eax = that axis's components of "ahead" and "right", x1024
leaf track_begin
    keeps   r8, r9
    imul    ecx, r8d
    shl     ecx, PLACE_SHIFT - 2 * RAY_SHIFT
    shl     esi, PLACE_SHIFT - CELL_SHIFT
    add     esi, ecx                        ; straight ahead
    imul    eax, r8d
    cdqe
    imul    rax, PLANE
    cqo
    mov     ecx, [view_width]
    shl     ecx, 3 * RAY_SHIFT - PLACE_SHIFT
    idiv    rcx                             ; half a step
    lea     ecx, [r9 * 2 + 1]
    sub     ecx, [view_width]
    imul    ecx, eax
    add     esi, ecx
    mov     [rdi + Track.place], esi

    add     eax, eax
    mov     [rdi + Track.step], eax
    cdq
    xor     eax, edx
    sub     eax, edx
    cmp     eax, 1
    adc     eax, 0
    mov     [rdi + Track.speed], eax
    not     edx
    mov     [rdi + Track.flip], edx
endproc
