; Drawing the view, with a ray for each pixel. The camera never rolls, so along a row of pixels the
; ray's y stays the same, and its x and z change by equal steps. tracer.inc explains octants and
; mirrors, and render.inc inks and surfaces.
%include "voxel/render/render.inc"

STRETCH_CURVE       equ 13                  ; sqrt(1 + r^2) is near 1 + 13/32 r^2 over the screen
DEPTH_BITS          equ 8
RANGE_BITS          equ 2                   ; a "range" is a distance in quarters of a block
CLEAR_RANGE         equ 5 << RANGE_BITS     ; haze starts here
RANGES_PER_HAZE     equ 15
ALL_AIR             equ WORLD_SIZE * 0x010101   ; a Box that reaches the end of the world each way
BLUR_RANGE          equ 5 << PIXEL_BITS - TEXEL_BITS    ; range * pixel_size at 1.25 texels a pixel

variable pixel_size, 4
variable column_stretch, MAX_COLUMNS * 4
variable ranges, RANGES * Range_size

variable heading, Heading_size              ; with `right` and `up` scaled to one pixel
variable origins, OCTANTS * Origin_size
variable aimed_cell, OCTANTS * 4            ; the index in `boxes` to outline, in each octant
variable marked_rows, 8                     ; the first and the last row with a pixel of that cell

; The x or the z of the ray's direction, as it changes along a row.
struc Sweep
    .value:         resd 1                  ; mirrored, so never negative
    .step:          resd 1
    .turn:          resd 1                  ; what a change of sign adds to the octant
endstruc

; The locals of row_draw.
struc Row
    .backdrop:      resb Backdrop_size
    .direction:     resb Vector_size        ; at the first column
    .x:             resb Sweep_size
    .z:             resb Sweep_size
    .number:        resd 1
    .octant:        resd 1
    .aimed:         resd 1                  ; aimed_cell, in this octant
    .stretch:       resd 1                  ; the row's part of its directions' length
    .ray_y:         resd 1
    .colours:       resd 1                  ; these two are saved here across a call
    .key:           resd 1
    .stop:          resd 1                  ; the column that ends the loop, or 0 to tint for glass
endstruc

; Work out what depends on the canvas's size. Its longer side spans 90 degrees.
proc view_resize
    mov     ecx, [canvas_width]
    cmp     ecx, [canvas_height]
    cmovb   ecx, [canvas_height]
    mov     eax, 2 << PIXEL_BITS
    xor     edx, edx
    div     ecx
    mov     [pixel_size], eax

    mov     esi, [canvas_width]
    lea     ecx, [rsi - 1]
    shr     esi, 1
.column:
    mov     edi, ecx
    sub     edi, esi
    call    stretch_at
    add     eax, 1 << STRETCH_BITS
    mov     [column_stretch + rcx * 4], eax
    dec     ecx
    jns     .column

    mov     ecx, RANGES - 1
.range:
    mov     eax, [pixel_size]
    imul    eax, ecx
    mov     edx, BLURS - 1
    cmp     eax, 2 * BLUR_RANGE
    sbb     edx, 0
    cmp     eax, BLUR_RANGE
    sbb     edx, 0
    shl     edx, KEY_BITS
    mov     [ranges + rcx * Range_size + Range.blur], edx

    xor     edx, edx
    mov     eax, ecx
    sub     eax, CLEAR_RANGE
    cmovb   eax, edx
    mov     esi, RANGES_PER_HAZE
    div     esi
    mov     edx, HAZES - 1
    cmp     eax, edx
    cmova   eax, edx
    imul    eax, INKS
    add     eax, colour_map
    mov     [ranges + rcx * Range_size + Range.colours], eax
    dec     ecx
    jns     .range
endproc

; Work out how much longer a direction is for being off the middle of the screen.
; in:   edi = pixels from the middle, across or up
; out:  eax = what that adds to the length of a direction
leaf stretch_at
    changes_only rax
    mov     eax, [pixel_size]
    imul    eax, edi
    sar     eax, PIXEL_BITS - STRETCH_BITS
    imul    eax, eax
    imul    eax, STRETCH_CURVE
    shr     eax, STRETCH_BITS + 5
endproc

; Fill the canvas. A pixel of the cell in aimed_cell is marked for outline.asm: its high byte gets
; its face's axis + 1.
proc view_draw, rbx, Vector_size
    mov     edi, heading
    call    heading_get
    mov     ecx, 2 * AXES - 1
    mov     edx, [pixel_size]
.scale:
    movsxd  rax, dword [heading + Heading.right + rcx * 4]
    imul    rax, rdx
    sar     rax, PIXEL_BITS
    mov     [heading + Heading.right + rcx * 4], eax
    dec     ecx
    jns     .scale

    mov     rdi, rsp
    call    eye_position
    mov     ebx, OCTANTS - 1
.origin:
    imul    edi, ebx, Origin_size
    add     edi, origins
    mov     rsi, rsp
    mov     edx, ebx
    call    origin_set
    dec     ebx
    jns     .origin

    mov     dword [marked_rows], -1
    xor     ebx, ebx
.row:
    mov     edi, ebx
    call    row_draw
    inc     ebx
    cmp     ebx, [canvas_height]
    jb      .row
endproc

; Set up a Row for its first pixel.
; in:   rdi = Row *, whose fields up to .ray_y are filled, all but .aimed; esi = the row's number
proc row_start
    alias   row, r8
    alias   above, r9
    alias   left, r10
    mov     row, rdi
    mov     [row + Row.number], esi
    mov     above.d, [canvas_height]
    shr     above.d, 1
    sub     above.d, esi
    mov     left.d, [canvas_width]
    shr     left.d, 1
    neg     left.d
    mov     edi, above.d
    call    stretch_at
    mov     [row + Row.stretch], eax

    mov     ecx, AXES - 1
    xor     esi, esi
.axis:
    mov     eax, [heading + Heading.up + rcx * 4]
    imul    eax, above.d
    mov     edx, [heading + Heading.right + rcx * 4]
    imul    edx, left.d
    add     eax, edx
    add     eax, [heading + Heading.forward + rcx * 4]
    mov     [row + Row.direction + rcx * 4], eax
    add     eax, eax
    adc     esi, esi
    dec     ecx
    jns     .axis
    mov     [row + Row.octant], esi

    lea     rdi, [row + Row.x]
    mov     ecx, AXIS_X
    call    sweep_start
    lea     rdi, [row + Row.z]
    mov     ecx, AXIS_Z
    call    sweep_start
    mov     eax, [row + Row.direction + Vector.y]
    cdq
    xor     eax, edx
    shr     eax, HEADING_BITS - RAY_BITS
    or      eax, 1
    mov     [row + Row.ray_y], eax

    lea     rdi, [row + Row.backdrop]
    lea     rsi, [row + Row.direction]
    mov     edx, heading + Heading.right
    mov     ecx, eax
    tail_call backdrop_row
endproc after_jump

; Set up a Sweep from the row's first direction.
; in:   rdi = Sweep *, to fill; ecx = its axis; r8 = Row *
leaf sweep_start
    changes_only rax, rdx
    mov     eax, [r8 + Row.direction + rcx * 4]
    cdq
    xor     eax, edx
    mov     [rdi + Sweep.value], eax
    or      edx, 1
    mov     eax, [heading + Heading.right + rcx * 4]
    imul    eax, edx
    mov     [rdi + Sweep.step], eax
    shl     edx, cl
    mov     [rdi + Sweep.turn], edx
endproc

; A component of the direction has changed sign, so the ray is now in the neighbouring octant.
; Mirror the sweep to match.
; in:   rdi = Sweep *
; out:  eax = what to add to the octant
leaf sweep_turn
    changes_only rax
    not     dword [rdi + Sweep.value]
    neg     dword [rdi + Sweep.step]
    mov     eax, [rdi + Sweep.turn]
    neg     dword [rdi + Sweep.turn]
endproc

; Where a ray is at the time in rsi, along one axis, with FINE_BITS.
%macro ray_reach 3.nolist                   ; destination, direction, field of the Origin
    mov     %1, rsi
    imul    %1, %2
    add     %1, [origin + %3]
%endmacro

; In row_draw: put the backdrop's ink for this column in esi, and its row of colour_map in ecx.
%macro look_at_backdrop 0.nolist
    mov     esi, [rsp + Row.backdrop + Backdrop.step_z]
    mov     eax, [rsp + Row.backdrop + Backdrop.step_x]
    imul    esi, column.d
    imul    eax, column.d
    add     esi, [rsp + Row.backdrop + Backdrop.z]
    add     eax, [rsp + Row.backdrop + Backdrop.x]
    shr     esi, PLANE_CELL_BITS - PLANE_BITS
    shr     eax, PLANE_CELL_BITS
    and     esi, (PLANE_SIZE - 1) * PLANE_SIZE
    and     eax, PLANE_SIZE - 1
    add     rsi, [rsp + Row.backdrop + Backdrop.plane]
    movzx   esi, byte [rsi + rax]
    mov     ecx, [column_stretch + column * 4]
    add     ecx, [rsp + Row.stretch]
    imul    ecx, [rsp + Row.backdrop + Backdrop.slant]
    shr     ecx, STRETCH_BITS + SLANT_BITS - SLANT_STEP_BITS
    mov     ecx, [backdrop_colours + rcx * 4]
%endmacro

; Draw one row of pixels. This is the game's inner loop. For each pixel it traces the ray, finds the
; texel that it hit, looks its ink up in the cache of surfaces, and applies haze.
; in:   edi = the row's number
proc row_draw, rbx, rbp, r12, r13, r14, r15, Row_size
    ray_registers
    alias   column, rbx
    alias   pixels, r15
    alias   key, r11
    mov     pixels.d, [canvas_stride]
    imul    pixels.d, edi
    add     pixels, canvas
    mov     esi, edi
    mov     rdi, rsp
    call    row_start
    mov     ray_y.d, [rsp + Row.ray_y]
    mov     pace_y, [reciprocals + ray_y * 8]
    xor     column.d, column.d
    mov     eax, [canvas_width]
    mov     [rsp + Row.stop], eax
    jmp     .enter_octant

.pixel:
    mov     eax, [rsp + Row.x + Sweep.step]
    mov     ecx, [rsp + Row.z + Sweep.step]
    add     [rsp + Row.x + Sweep.value], eax
    js      .turn_x
    add     [rsp + Row.z + Sweep.value], ecx
    js      .turn_z
.trace:
    mov     edi, [origin + Origin.cell]
.trace_on:
    movzx   ray_x.d, word [rsp + Row.x + Sweep.value + 2]
    movzx   ray_z.d, word [rsp + Row.z + Sweep.value + 2]
    or      ray_x.d, 1
    or      ray_z.d, 1
    mov     pace_x, [reciprocals + ray_x * 8]
    mov     pace_z, [reciprocals + ray_z * 8]
    call    ray_trace
    js      .backdrop

    cmp     rsi, rcx                        ; which face? Then rax and rcx become the point on it
    jne     .upright
    lea     key.d, [rdi * KEY_AXES + AXIS_Y]
    ray_reach rax, ray_x, Origin.fine_x
    ray_reach rcx, ray_z, Origin.fine_z
.on_face:
    cmp     edi, [rsp + Row.aimed]
    je      .mark
.marked:
    shr     rax, FINE_BITS - TEXEL_BITS
    shr     rcx, FINE_BITS - 2 * TEXEL_BITS
    and     eax, TEXTURE_SIZE - 1
    and     ecx, TEXELS - TEXTURE_SIZE
    or      eax, ecx

    mov     ecx, [column_stretch + column * 4]
    add     ecx, [rsp + Row.stretch]
    shr     rsi, TIME_BITS - DEPTH_BITS
    imul    esi, ecx
    shr     esi, DEPTH_BITS + STRETCH_BITS - RANGE_BITS
    or      key.d, [ranges + rsi * Range_size + Range.blur]
    mov     ecx, [ranges + rsi * Range_size + Range.colours]

    imul    edx, key.d, SURFACE_HASH
    shr     edx, 32 - SURFACE_BITS
    cmp     key.d, [surface_keys + rdx * 4]
    jne     .unlit
    mov     esi, edx
    shl     esi, 2 * TEXEL_BITS
    movzx   esi, byte [surface_inks + rsi + rax]
    cmp     esi, INKS
    jae     .no_ink
.paint:
    mov     al, [rcx + rsi]
    mov     [pixels + column * 2], al
    inc     column.d
    cmp     column.d, [rsp + Row.stop]
    jb      .pixel
    cmp     dword [rsp + Row.stop], 0
    jne     .row_done
    movzx   eax, al                         ; this pixel was seen through glass
    mov     al, [glass_tints + rax]
    mov     [pixels + column * 2 - 2], al
    mov     eax, [canvas_width]
    mov     [rsp + Row.stop], eax
    cmp     column.d, eax
    jb      .pixel
.row_done:
    return

.upright:
    cmp     rsi, rax
    je      .face_x
    lea     key.d, [rdi * KEY_AXES + AXIS_Z]
    ray_reach rax, ray_x, Origin.fine_x
    ray_reach rcx, ray_y, Origin.fine_y
    jmp     .on_face
.face_x:
    lea     key.d, [rdi * KEY_AXES + AXIS_X]
    ray_reach rax, ray_z, Origin.fine_z
    ray_reach rcx, ray_y, Origin.fine_y
    jmp     .on_face

.backdrop:
    look_at_backdrop
    jmp     .paint

.no_ink:
    cmp     esi, INK_CLEAR
    je      .glass
.unlit:
    mov     [rsp + Row.colours], ecx
    mov     [rsp + Row.key], key.d
    mov     edi, key.d
    mov     esi, eax
    call    surface_light
    mov     esi, eax
    mov     ecx, [rsp + Row.colours]
    mov     ray_y.d, [rsp + Row.ray_y]
    cmp     esi, INK_CLEAR
    jne     .paint
    mov     key.d, [rsp + Row.key]
.glass:                                     ; trace on from this cell; Row.stop = 0 asks for a tint
    mov     dword [rsp + Row.stop], 0
    mov     edi, key.d
    and     edi, (1 << KEY_BITS) - 1
    shr     edi, 2
    jmp     .trace_on

.mark:
    mov     edx, key.d
    and     edx, KEY_AXES - 1
    inc     edx
    mov     [pixels + column * 2 + 1], dl
    mov     edx, [rsp + Row.number]
    mov     [marked_rows + 4], edx
    cmp     edx, [marked_rows]
    jae     .marked
    mov     [marked_rows], edx
    jmp     .marked

.turn_x:
    lea     rdi, [rsp + Row.x]
    call    sweep_turn
    add     [rsp + Row.octant], eax
    add     [rsp + Row.z + Sweep.value], ecx
    jns     .enter_octant
.turn_z:
    lea     rdi, [rsp + Row.z]
    call    sweep_turn
    add     [rsp + Row.octant], eax
.enter_octant:
    mov     eax, [rsp + Row.octant]
    imul    origin.d, eax, Origin_size
    add     origin.d, origins
    mov     eax, [aimed_cell + rax * 4]
    mov     [rsp + Row.aimed], eax
    mov     eax, [origin + Origin.cell]
    cmp     dword [boxes + rax * Box_size], ALL_AIR
    jne     .trace

.open:                                      ; this octant holds no block, so no ray is traced
    look_at_backdrop
    mov     al, [rcx + rsi]
    mov     [pixels + column * 2], al
    inc     column.d
    cmp     column.d, [canvas_width]
    jae     .row_done
    mov     eax, [rsp + Row.x + Sweep.step]
    mov     ecx, [rsp + Row.z + Sweep.step]
    add     [rsp + Row.x + Sweep.value], eax
    js      .turn_x
    add     [rsp + Row.z + Sweep.value], ecx
    js      .turn_z
    jmp     .open
endproc after_jump
