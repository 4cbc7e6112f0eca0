; Following a ray to the first block. tracer.inc explains the method, and how it stays exact.
%include "voxel/tracer/tracer.inc"

variable reciprocals, DIRECTION_LIMIT * 8   ; for each odd n, 2^TIME_BITS / n rounded up

; Fill `reciprocals`, which let a ray multiply where it would divide, and prepare the boxes.
leaf tracer_init
    mov     ecx, DIRECTION_LIMIT - 1
.odd:
    mov     rax, (1 << TIME_BITS) - 1
    xor     edx, edx
    div     rcx
    inc     rax
    mov     [reciprocals + rcx * 8], rax
    sub     ecx, 2
    jns     .odd
    tail_call boxes_init
endproc after_jump

; Follow a ray from box to box, until it reaches a block or leaves the world. In each box it finds
; the time at which the ray leaves, and from that the next cell. The first cell never stops it.
; in:   ray_registers, and edi = index in `boxes` of a cell that the ray is in: Origin.cell, or
;       one that it has reached and is to pass through
; out:  edi = index in `boxes` of the cell that it reached, with SF set if that is outside the
;       world; rsi = the time, which equals rax if it came in by an x face, and rcx if by a y face
leaf ray_trace
    changes_only rax, rcx, rdx, rsi, rdi
    ray_registers
    alias   cell, rdi
    alias   time, rsi
.jump:
    movzx   eax, byte [boxes + cell * Box_size + Box.far_x]
    movzx   ecx, byte [boxes + cell * Box_size + Box.far_y]
    movzx   time.d, byte [boxes + cell * Box_size + Box.far_z]
    shl     eax, RAY_BITS
    shl     ecx, RAY_BITS
    shl     time.d, RAY_BITS
    sub     eax, [origin + Origin.position + Vector.x]
    sub     ecx, [origin + Origin.position + Vector.y]
    sub     time.d, [origin + Origin.position + Vector.z]
    imul    rax, pace_x
    imul    rcx, pace_y
    imul    time, pace_z
    cmp     rax, time
    cmovb   time, rax
    cmp     rcx, time
    cmovb   time, rcx

    mov     cell, time
    imul    cell, ray_y
    add     cell, [origin + Origin.fine_y]
    shr     cell, FINE_BITS
    imul    cell.d, MIRROR_SIZE
    mov     rdx, time
    imul    rdx, ray_z
    add     rdx, [origin + Origin.fine_z]
    shr     rdx, FINE_BITS
    add     cell.d, edx
    imul    cell.d, MIRROR_SIZE
    mov     rdx, time
    imul    rdx, ray_x
    add     rdx, [origin + Origin.fine_x]
    shr     rdx, FINE_BITS
    add     cell.d, edx
    cmp     byte [boxes + cell * Box_size + Box.block], BLOCK_AIR
    je      .jump
endproc

; Prepare a start for the rays of one octant: nudge it off the grid's edges, and mirror it.
; in:   rdi = Origin *, to fill; rsi = Vector * of a position in the world; edx = octant
leaf origin_set
    changes_only rax, rcx, rdx
%macro mirror_axis 2.nolist                 ; axis, field of the fine position
    mov     eax, [rsi + %1 * 4]
    and     eax, -8
    or      eax, 1 << %1
    mov     ecx, WORLD_SIZE << RAY_BITS
    sub     ecx, eax
    test    dl, 1 << %1
    cmovnz  eax, ecx
    mov     [rdi + Origin.position + %1 * 4], eax
    shl     rax, TIME_BITS
    mov     [rdi + %2], rax
%endmacro
    mirror_axis AXIS_X, Origin.fine_x
    mirror_axis AXIS_Z, Origin.fine_z
    mirror_axis AXIS_Y, Origin.fine_y
    imul    edx, MIRROR_SIZE
    shl     rdx, FINE_BITS
    add     rax, rdx
    mov     [rdi + Origin.fine_y], rax

    shr     rax, FINE_BITS
    imul    eax, MIRROR_SIZE
    mov     ecx, [rdi + Origin.position + Vector.z]
    shr     ecx, RAY_BITS
    add     eax, ecx
    imul    eax, MIRROR_SIZE
    mov     ecx, [rdi + Origin.position + Vector.x]
    shr     ecx, RAY_BITS
    add     eax, ecx
    mov     [rdi + Origin.cell], eax
endproc

; Trace a single ray. boxes_refresh must have been called since any block changed.
; in:   rdi = Vector * of a position in the world, rsi = Vector * of a direction
; out:  eax = the block it meets, or BLOCK_AIR; edx = the key of the face
leaf ray_cast
    mov     edx, BLOCK_AIR
    tail_call cast_through
endproc after_jump

; The same for a ray of light, which passes through glass.
; out:  eax and edx, as for ray_cast
leaf light_cast
    mov     edx, BLOCK_GLASS
    tail_call cast_through
endproc after_jump

; The work of those two. edx = a kind of block that does not stop the ray.
proc cast_through, rbp, r12, r13, r14, Origin_size
    ray_registers
    alias   passed, r11
    mov     passed.d, edx
    xor     edx, edx                        ; gathers the octant
%macro take_direction 4.nolist              ; field, its register in two widths, and its pace
    mov     eax, [rsi + %1]
    or      eax, 1
    mov     %3, eax
    neg     %3
    cmovs   %3, eax
    add     eax, eax
    adc     edx, edx
    mov     %4, [reciprocals + %2 * 8]
%endmacro
    take_direction Vector.z, ray_z, ray_z.d, pace_z
    take_direction Vector.y, ray_y, ray_y.d, pace_y
    take_direction Vector.x, ray_x, ray_x.d, pace_x
    mov     rsi, rdi
    mov     rdi, rsp
    mov     origin, rsp
    call    origin_set
    mov     edi, [origin + Origin.cell]
.trace:
    call    ray_trace
    js      .outside
    cmp     passed.b, [boxes + rdi * Box_size + Box.block]
    je      .trace

    lea     edx, [rdi * KEY_AXES + AXIS_X]
    cmp     rsi, rax
    je      .keyed
    inc     edx
    cmp     rsi, rcx
    je      .keyed
    inc     edx
.keyed:
    movzx   eax, byte [boxes + rdi * Box_size + Box.block]
    return
.outside:
    mov     eax, BLOCK_AIR
endproc

; Turn a face's key, which is in a mirrored world, into its cell, axis and side in the real one.
; in:   edi = the key of a face, rsi = Face *, to fill
; out:  eax = the key's octant
leaf face_locate
    mov     eax, edi
    and     edi, KEY_AXES - 1
    mov     [rsi + Face.axis], edi
    shr     eax, 2
    mov     ecx, MIRROR_SIZE
%macro take_coordinate 1.nolist
    xor     edx, edx
    div     ecx
    mov     [rsi + Face.cell + %1], edx
%endmacro
    take_coordinate Vector.x
    take_coordinate Vector.z
    take_coordinate Vector.y

    mov     ecx, AXES - 1
.axis:
    bt      eax, ecx
    sbb     edx, edx
    and     edx, WORLD_SIZE - 1
    xor     [rsi + Face.cell + rcx * 4], edx
    dec     ecx
    jns     .axis
    mov     edx, -1
    bt      eax, edi
    jnc     .sided
    neg     edx
.sided:
    mov     [rsi + Face.side], edx
endproc
