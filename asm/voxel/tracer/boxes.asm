; Building the boxes of air that let a ray skip empty space, and keeping them up to date as blocks
; change. tracer.inc explains them.
%include "voxel/tracer/tracer.inc"

LAST                equ WORLD_SIZE - 1

variable boxes, OCTANTS * MIRROR_CELLS * Box_size
; For each x, the side of the square of air in the last row.
variable squares, WORLD_SIZE

; For each octant, the xor that turns a mirrored index into an index in `world`.
table mirror_masks, OCTANTS * 2
%assign octant 0
%rep OCTANTS
    dw      LAST * (octant & 1 | (octant >> 2) << WORLD_BITS | (octant >> 1 & 1) << 2 * WORLD_BITS)
    %assign octant octant + 1
%endrep
%undef octant
endtable

; Mark every cell as outside the world. boxes_refresh fills in all but the last along each axis.
leaf boxes_init
    mov     edi, boxes
    mov     ecx, OCTANTS * MIRROR_CELLS
    mov     eax, BLOCK_OUTSIDE << 8 * Box.block
    rep stosd
endproc

; Rebuild the layers in stale_layers, for each octant. A layer's boxes depend on those of the layer
; beyond it, so whenever a layer changes, the next nearer one is rebuilt too.
proc boxes_refresh, rbx, rbp
    alias   octant, rbx
    alias   layer, rbp
    cmp     dword [stale_layers], 0
    je      .done
    mov     octant.d, OCTANTS - 1
.octant:
    mov     layer.d, LAST
    xor     eax, eax
.layer:
    movzx   edi, word [mirror_masks + octant * 2]
    mov     ecx, edi
    shr     ecx, 2 * WORLD_BITS
    xor     ecx, layer.d
    mov     edx, [stale_layers]
    shr     edx, cl
    and     edx, 1
    or      eax, edx
    jz      .next
    imul    esi, layer.d, WORLD_SIZE * WORLD_SIZE
    xor     edi, esi
    mov     esi, layer.d
    imul    edx, octant.d, MIRROR_SIZE
    add     edx, layer.d
    imul    edx, MIRROR_LAYER * Box_size
    add     edx, boxes
    call    layer_build
.next:
    dec     layer.d
    jns     .layer
    dec     octant.d
    jns     .octant
    mov     dword [stale_layers], 0
.done:
endproc

; Build the boxes of one layer. A cell's box is the largest square of air that begins at the cell,
; one layer thick. If it would hold more, the box is instead the part of that square that the next
; layer's box continues, and reaches as far as that one does.
; in:   edi = index in `world` of the layer's first cell, esi = its mirrored y, rdx = its boxes
; out:  eax = not 0 if any box changed
leaf layer_build, rbx, rbp, r12, r13, r14, r15, 8
    alias   box, rbx
    alias   source, rbp
    alias   x, r8
    alias   z, r9
    alias   y, r10
    alias   beside, r11                     ; the sides of the squares at x + 1, on this row
    alias   diagonal, r12                   ; and on the row before
    alias   changes, r13
    alias   far_x, r14
    alias   far_z, r15
    mov     [rsp], edi
    mov     y.d, esi
    lea     box, [rdx + (LAST * MIRROR_SIZE + LAST) * Box_size]
    mov     edi, squares
    mov     ecx, WORLD_SIZE
    mov     al, WORLD_SIZE                  ; beyond the world is all air
    rep stosb
    xor     changes.d, changes.d
    mov     z.d, LAST
.row:
    imul    source.d, z.d, WORLD_SIZE
    xor     source.d, [rsp]
    mov     beside.d, WORLD_SIZE
    mov     diagonal.d, WORLD_SIZE
    mov     x.d, LAST
.cell:
    movzx   ecx, byte [squares + x]
    cmp     diagonal.d, beside.d
    cmovb   beside.d, diagonal.d
    mov     diagonal.d, ecx
    mov     eax, source.d
    xor     eax, x.d
    movzx   eax, byte [world + rax]
    test    eax, eax
    jz      .air
    xor     beside.d, beside.d              ; a block's box is itself, for a ray that starts in it
    shl     eax, 8
    lea     eax, [rax + z + 1]
    shl     eax, 8
    lea     eax, [rax + y + 1]
    shl     eax, 8
    lea     eax, [rax + x + 1]
    jmp     .store

.air:
    cmp     ecx, beside.d
    cmovb   beside.d, ecx
    inc     beside.d
    mov     ecx, WORLD_SIZE
    lea     far_x.d, [x + beside]
    lea     far_z.d, [z + beside]
    cmp     far_x.d, ecx
    cmova   far_x.d, ecx
    cmp     far_z.d, ecx
    cmova   far_z.d, ecx
    lea     eax, [y + 1]
    cmp     byte [box + MIRROR_LAYER * Box_size + Box.block], BLOCK_AIR
    jne     .pack

    movzx   esi, byte [box + MIRROR_LAYER * Box_size + Box.far_x]
    movzx   edi, byte [box + MIRROR_LAYER * Box_size + Box.far_z]
    cmp     esi, far_x.d
    cmova   esi, far_x.d
    cmp     edi, far_z.d
    cmova   edi, far_z.d
    lea     ecx, [rsi + rdi]
    sub     ecx, x.d
    sub     ecx, z.d
    imul    ecx, ecx
    movzx   edx, byte [box + MIRROR_LAYER * Box_size + Box.far_y]
    sub     edx, y.d
    imul    ecx, edx
    lea     edx, [far_x + far_z]
    sub     edx, x.d
    sub     edx, z.d
    imul    edx, edx
    cmp     ecx, edx
    jb      .pack
    mov     far_x.d, esi
    mov     far_z.d, edi
    mov     al, [box + MIRROR_LAYER * Box_size + Box.far_y]
.pack:
    shl     far_z.d, 8
    add     eax, far_z.d
    shl     eax, 8
    add     eax, far_x.d
.store:
    mov     [squares + x], beside.b
    cmp     eax, [box]
    cmovne  changes.d, eax
    mov     [box], eax
    sub     box, Box_size
    dec     x.d
    jns     .cell
    sub     box, (MIRROR_SIZE - WORLD_SIZE) * Box_size
    dec     z.d
    jns     .row
    mov     eax, changes.d
endproc
