; The backdrop: what a ray sees when it leaves the world. That is the sky above and the sea below,
; and each is a flat, repeating map of inks.
%include "voxel/render/render.inc"

PLANE_CELLS         equ PLANE_SIZE * PLANE_SIZE
; Twice, as a direction's length is under 2.
SLANT_STEPS         equ 2 * MAX_SLANT << SLANT_STEP_BITS
WEATHER_SEED        equ 11
CLOUDS              equ 190
WAVES               equ 700
SUN_CELL            equ SKY_HEIGHT / 3      ; the sun is in the direction (1, 3, 1)

variable sky_plane, PLANE_CELLS
variable sea_plane, PLANE_CELLS
variable backdrop_colours, SLANT_STEPS * 4  ; for each slant, the address of a row of colour_map

; A kind of rectangle to scatter over the sky or the sea: a cloud's edge, a cloud, or a wave.
struc Patch
    .plane:         resd 1
    .count:         resw 1
    .ink:           resb 1
    .inset:         resb 1                  ; taken off its width and its depth
    .width:         resb 1                  ; the least; it is less than twice that
    .depth:         resb 1
endstruc

; Each kind starts from the same seed, so each cloud lies inside its edge.
table patches
    dd      sky_plane
    dw      CLOUDS
    db      INK_CLOUD_EDGE, 0, 3, 2
    dd      sky_plane
    dw      CLOUDS
    db      INK_CLOUD, 1, 3, 2
    dd      sea_plane
    dw      WAVES
    db      INK_WAVE, 0, 2, 1
endtable

; Draw the clouds, the sun and the waves, and work out the haze for each slant.
proc backdrop_init, rbx
    mov     edi, sea_plane
    mov     ecx, PLANE_CELLS
    mov     al, INK_SEA
    rep stosb
    mov     ebx, patches
.kind:
    mov     rdi, rbx
    call    patches_strew
    add     ebx, Patch_size
    cmp     ebx, patches + patches.bytes
    jb      .kind

    mov     edi, sky_plane + (SUN_CELL - 2) * (PLANE_SIZE + 1)
%assign halo INK_HALO * 0x01010101
%assign disc INK_HALO * 0x01000001 + INK_SUN * 0x00010100
    mov     dword [rdi], halo
    mov     dword [rdi + PLANE_SIZE], disc
    mov     dword [rdi + 2 * PLANE_SIZE], disc
    mov     dword [rdi + 3 * PLANE_SIZE], halo

    mov     ecx, SLANT_STEPS - 1            ; haze is in proportion to (1 - sine)^2
.slant:
    xor     edx, edx
    mov     eax, ecx
    sub     eax, 1 << SLANT_STEP_BITS
    cmovb   eax, edx
    imul    eax, eax
    imul    eax, BACKDROP_HAZES
    mov     esi, ecx
    imul    esi, esi
    inc     esi
    div     esi
    imul    eax, BACKDROP_INKS
    add     eax, colour_map + BACKDROP_MAP
    mov     [backdrop_colours + rcx * 4], eax
    dec     ecx
    jns     .slant
endproc

; Scatter the rectangles of one kind at random.
; in:   rdi = Patch *
proc patches_strew, rbx
    alias   patch, r8
    alias   left, rbx
    alias   corner, r9
    alias   width, r10
    alias   depth, r11
    mov     patch, rdi
    mov     dword [random_state], WEATHER_SEED
    movzx   left.d, word [patch + Patch.count]
.patch:
    mov     edi, PLANE_CELLS
    call    random_below
    mov     corner.d, eax
    movzx   edi, byte [patch + Patch.width]
    call    random_below
    lea     width.d, [rax + rdi]
    sub     width.b, [patch + Patch.inset]
    movzx   edi, byte [patch + Patch.depth]
    call    random_below
    lea     depth.d, [rax + rdi]
    sub     depth.b, [patch + Patch.inset]

    mov     edi, [patch + Patch.plane]
    mov     dl, [patch + Patch.ink]
.row:
    mov     ecx, width.d
.cell:
    lea     eax, [corner + rcx - 1]
    and     eax, PLANE_CELLS - 1
    mov     [rdi + rax], dl
    loop    .cell
    add     corner.d, PLANE_SIZE
    dec     depth.d
    jnz     .row
    dec     left.d
    jnz     .patch
endproc

; Find the straight line along which the rays of one row of pixels meet the sky or the sea.
; in:   rdi = Backdrop * to fill; rsi = Vector * of the first pixel's direction; rdx = Vector * of
;       the step from pixel to pixel, both with HEADING_BITS; ecx = the absolute value of the
;       direction's y, with RAY_BITS
leaf backdrop_row
    alias   step, r8
    alias   below_x, r9
    alias   below_z, r10
    mov     step, rdx
    mov     eax, (1 << RAY_BITS) / MAX_SLANT
    cmp     ecx, eax
    cmovae  eax, ecx
    mov     ecx, eax
    mov     eax, 1 << RAY_BITS + SLANT_BITS
    xor     edx, edx
    div     ecx
    mov     [rdi + Backdrop.slant], eax

    mov     qword [rdi + Backdrop.plane], sky_plane
    mov     eax, SKY_HEIGHT << PLANE_CELL_BITS
    xor     below_x.d, below_x.d
    xor     below_z.d, below_z.d
    cmp     dword [rsi + Vector.y], 0
    jns     .measure
    mov     qword [rdi + Backdrop.plane], sea_plane     ; at y = 0, a cell to a block
    mov     eax, [game + Game.eye + Vector.y]
    mov     below_x.d, [game + Game.eye + Vector.x]
    mov     below_z.d, [game + Game.eye + Vector.z]
.measure:
    shl     rax, RAY_BITS
    xor     edx, edx
    div     rcx                             ; the distance to the plane, in lengths of the direction

%macro project 2.nolist                     ; field, and a part of a direction
    movsxd  rdx, dword %2
    imul    rdx, rax
    sar     rdx, HEADING_BITS
    mov     [rdi + %1], edx
%endmacro
    project Backdrop.x, [rsi + Vector.x]
    project Backdrop.z, [rsi + Vector.z]
    project Backdrop.step_x, [step + Vector.x]
    project Backdrop.step_z, [step + Vector.z]
    add     [rdi + Backdrop.x], below_x.d
    add     [rdi + Backdrop.z], below_z.d
endproc
