; Light. A texel is lit when a ray first reaches it, and remembered until a block changes:
; by the way it faces, by a second ray toward the sun, and by the blocks around it.
%include "voxel/render/render.inc"

UNLIT               equ -1                  ; any ink past INKS
SHUT_CORNER         equ 3                   ; the darkness between two blocks
TOP_DOWN            equ TEXELS - TEXTURE_SIZE   ; the way that textures are drawn
WHOLE_QUARTERS      equ 0xCC                ; the bits of a texel that move a blurred square whole
BLEND_BITS          equ 2 * (TEXEL_BITS + 1)

; In world terms; u runs along `across`, and v along `along`.
struc Surface
    .front:         resb Vector_size        ; the corner of the cell that it looks into
    .texture:       resd 1
    .corners:       resb 4                  ; darkness at (0, 0), (1, 0), (0, 1) and (1, 1)
    .across:        resb 1
    .along:         resb 1
    .sunlit:        resb 1                  ; darkness in the sun
    .shaded:        resb 1                  ; and out of it; equal where no ray need tell
    .mirror:        resd 1                  ; turns a ray's texel into the world's
    .shuffle:       resd 1                  ; and that into the texture's
endstruc

variable surface_keys, SURFACES * 4         ; 0 for none: no ray reaches the first box
variable surfaces, SURFACES * Surface_size
variable surface_inks, SURFACES * TEXELS
variable surfaces_revision, 4

table sun_direction, Vector_size
    dd      1, 3, 1
endtable

; Surface.across, .along, .sunlit and .shaded, for the faces toward -x, +x, -y, +y, -z and +z.
table face_kinds, 2 * AXES * 4
    db      AXIS_Z, AXIS_Y, 4, 4
    db      AXIS_Z, AXIS_Y, 2, 4
    db      AXIS_X, AXIS_Z, 6, 6
    db      AXIS_X, AXIS_Z, 0, 4
    db      AXIS_X, AXIS_Y, 5, 5
    db      AXIS_X, AXIS_Y, 1, 5
endtable

; For each block, the textures of its sides, its bottom and its top.
table block_textures, BLOCK_WATER * 3
    db      TEXTURE_GRASS_SIDE, TEXTURE_DIRT, TEXTURE_GRASS
    times 3 db TEXTURE_STONE
    times 3 db TEXTURE_BRICK
    times 3 db TEXTURE_PLANKS
    db      TEXTURE_BARK, TEXTURE_RINGS, TEXTURE_RINGS
    times 3 db TEXTURE_LEAVES
    times 3 db TEXTURE_SAND
    times 3 db TEXTURE_WATER
endtable

; Forget every surface if a block has changed.
leaf surfaces_refresh
    mov     eax, [game + Game.revision]
    cmp     eax, [surfaces_revision]
    je      .done
    mov     [surfaces_revision], eax
    mov     edi, surface_keys
    mov     ecx, SURFACES / 2
    xor     eax, eax
    rep stosq
.done:
endproc

; Light a texel, and remember it.
; in:   edi = a surface's key, esi = the texel as the ray sees it, edx = the key's slot
; out:  eax = its ink
proc surface_light, rbx, rbp, r12
    alias   surface, rbx
    alias   memory, rbp
    alias   texel, r12
    mov     edx, edx
    mov     texel.d, esi
    imul    surface.d, edx, Surface_size
    add     surface.d, surfaces
    imul    memory.d, edx, TEXELS
    add     memory.d, surface_inks
    cmp     edi, [surface_keys + rdx * 4]
    je      .known
    mov     [surface_keys + rdx * 4], edi
    mov     esi, edi
    mov     rdi, memory
    mov     ecx, TEXELS / 8
    or      rax, UNLIT
    rep stosq
    mov     rdi, surface
    call    surface_describe
.known:
    add     memory, texel
    xor     texel.d, [surface + Surface.mirror]
    mov     rdi, surface
    mov     esi, texel.d
    call    texel_darkness

    xor     texel.d, [surface + Surface.shuffle]
    add     texel.d, [surface + Surface.texture]
    movzx   ecx, byte [texel]
    mov     edx, ecx
    and     edx, SHADES - 1
    cmp     eax, edx
    cmova   eax, edx
    sub     ecx, eax
    mov     [memory], cl
    mov     eax, ecx
endproc

; in:   rdi = Surface *, esi = texel
; out:  eax = how many shades darker than its texture it is
proc texel_darkness, rbx, rbp, Vector_size
    alias   surface, rbx
    alias   darkness, rbp
    alias   u, r8                           ; the texel's middle, in half texels
    alias   v, r9
    mov     surface, rdi
    lea     u.d, [rsi * 2 + 1]
    and     u.d, 2 * TEXTURE_SIZE - 1
    shr     esi, TEXEL_BITS
    lea     v.d, [rsi * 2 + 1]

%macro blend 3.nolist                       ; from %1 to %2, by %3; the answer is in %2
    sub     %2, %1
    imul    %2, %3
    shl     %1, TEXEL_BITS + 1
    add     %2, %1
%endmacro
    movzx   eax, byte [surface + Surface.corners]
    movzx   ecx, byte [surface + Surface.corners + 1]
    movzx   edx, byte [surface + Surface.corners + 2]
    movzx   darkness.d, byte [surface + Surface.corners + 3]
    blend   eax, ecx, u.d
    blend   edx, darkness.d, u.d
    blend   ecx, darkness.d, v.d
    add     darkness.d, 1 << BLEND_BITS - 1
    shr     darkness.d, BLEND_BITS

    movzx   ecx, byte [surface + Surface.sunlit]
    cmp     cl, [surface + Surface.shaded]
    je      .done
    mov     rax, [surface + Surface.front]
    mov     [rsp], rax
    mov     eax, [surface + Surface.front + Vector.z]
    mov     [rsp + Vector.z], eax
    movzx   eax, byte [surface + Surface.across]
    shl     u.d, RAY_BITS - TEXEL_BITS - 1
    add     [rsp + rax * 4], u.d
    movzx   eax, byte [surface + Surface.along]
    shl     v.d, RAY_BITS - TEXEL_BITS - 1
    add     [rsp + rax * 4], v.d
    mov     rdi, rsp                        ; it starts in the air, so it cannot hit its own block
    mov     esi, sun_direction
    call    ray_cast
    movzx   ecx, byte [surface + Surface.sunlit]
    test    eax, eax
    jz      .done
    movzx   ecx, byte [surface + Surface.shaded]
.done:
    lea     eax, [darkness + rcx]
endproc

; in:   rdi = Surface *, to fill; esi = its key
proc surface_describe, rbx, rbp, Face_size
    alias   surface, rbx
    alias   blur, rbp
    alias   octant, r8
    mov     surface, rdi
    mov     blur.d, esi
    shr     blur.d, KEY_BITS
    mov     edi, esi
    and     edi, (1 << KEY_BITS) - 1
    mov     rsi, rsp
    call    face_locate
    mov     octant.d, eax

    mov     eax, [rsp + Face.axis]
    bt      octant.d, eax
    adc     eax, eax
    mov     eax, [face_kinds + rax * 4]
    mov     [surface + Surface.across], eax
    movzx   ecx, ah
    bt      octant.d, ecx
    sbb     ecx, ecx
    movzx   eax, al
    bt      octant.d, eax
    sbb     eax, eax
    and     ecx, TEXELS - TEXTURE_SIZE
    and     eax, TEXTURE_SIZE - 1
    or      eax, ecx
    mov     [surface + Surface.mirror], eax

    mov     rdi, rsp
    call    face_texture
    mov     dword [surface + Surface.shuffle], TOP_DOWN
    cmp     eax, TEXTURE_GRASS
    jne     .textured
    mov     ecx, [rsp + Face.cell + Vector.z]   ; so that a lawn shows no pattern
    shl     ecx, WORLD_BITS
    add     ecx, [rsp + Face.cell + Vector.x]
    imul    ecx, ecx
    imul    ecx, SURFACE_HASH
    shr     ecx, 24
    and     ecx, WHOLE_QUARTERS
    xor     [surface + Surface.shuffle], ecx
.textured:
    imul    blur.d, TEXTURES
    add     eax, blur.d
    imul    eax, TEXELS
    add     eax, textures
    mov     [surface + Surface.texture], eax

    mov     eax, [rsp + Face.axis]
    mov     ecx, [rsp + Face.side]
    add     [rsp + Face.cell + rax * 4], ecx
    mov     ecx, AXES - 1
.axis:
    imul    eax, [rsp + Face.cell + rcx * 4], 1 << RAY_BITS
    mov     [surface + Surface.front + rcx * 4], eax
    dec     ecx
    jns     .axis
    mov     rdi, rsp
    call    sees_whole_sun
    test    eax, eax
    jz      .corners
    mov     al, [surface + Surface.sunlit]
    mov     [surface + Surface.shaded], al
.corners:
    mov     rdi, surface
    mov     rsi, rsp
    call    corners_darken
endproc

; A short cut: in the open, a cell's box of air holds every ray from it toward the sun.
; in:   rdi = Vector * of a cell
; out:  eax = 1 if so, 0 if its texels need rays of their own
leaf sees_whole_sun
    alias   box, rsi
    alias   drift, rdx                      ; the most cells that a ray goes sideways, with its own
    imul    eax, [rdi + Vector.y], MIRROR_SIZE
    add     eax, [rdi + Vector.z]
    imul    eax, MIRROR_SIZE
    add     eax, [rdi + Vector.x]
    lea     box.d, [boxes + rax * Box_size]
    cmp     byte [box + Box.far_y], WORLD_SIZE
    jne     .unsure
    mov     eax, WORLD_SIZE
    sub     eax, [rdi + Vector.y]
    xor     edx, edx
    div     dword [sun_direction + Vector.y]
    lea     drift.d, [rax + 2]
%macro require_room 2.nolist                ; field of the cell, field of the box
    mov     eax, [rdi + %1]
    add     eax, drift.d
    mov     ecx, WORLD_SIZE
    cmp     eax, ecx
    cmova   eax, ecx
    cmp     al, [box + %2]
%endmacro
    require_room Vector.x, Box.far_x
    ja      .unsure
    require_room Vector.z, Box.far_z
    ja      .unsure
    mov     eax, 1
    return
.unsure:
    xor     eax, eax
endproc

; in:   rdi = Face *
; out:  eax = TEXTURE_*
proc face_texture
    alias   face, r8
    alias   part, r9
    mov     face, rdi
    xor     part.d, part.d
    cmp     dword [face + Face.axis], AXIS_Y
    jne     .look
    mov     part.d, [face + Face.side]
    add     part.d, 3
    shr     part.d, 1
.look:
    mov     edi, [face + Face.cell + Vector.x]
    mov     esi, [face + Face.cell + Vector.y]
    mov     edx, [face + Face.cell + Vector.z]
    call    get_block
    lea     ecx, [rax * 3 - 3]
    cmp     eax, BLOCK_DIRT
    jne     .plain
    inc     esi
    call    get_block
    test    eax, eax
    jz      .plain
    mov     eax, TEXTURE_DIRT
    return
.plain:
    movzx   eax, byte [block_textures + rcx + part]
endproc

; Darken each corner by one for each of the three blocks that touch it in front of the face.
; in:   rdi = Surface *, rsi = Vector * of the cell in front, which is used and put back
proc corners_darken, rbx, rbp
    alias   surface, rbx
    alias   corner, rbp
    alias   cell, r8
    alias   across, r9
    alias   along, r10
    alias   sides, r11
    mov     surface, rdi
    mov     cell, rsi
    movzx   eax, byte [surface + Surface.across]
    lea     across, [cell + rax * 4]
    movzx   eax, byte [surface + Surface.along]
    lea     along, [cell + rax * 4]
    mov     corner.d, 3
.corner:
    mov     ecx, corner.d                   ; -1 or +1 along u, by the corner's low bit
    and     ecx, 1
    lea     ecx, [rcx * 2 - 1]
    add     [across], ecx
    call    cell_is_filled
    mov     sides.d, eax
    mov     eax, corner.d
    and     eax, 2
    dec     eax
    add     [along], eax
    call    cell_is_filled
    mov     [surface + Surface.corners + corner], al
    sub     [across], ecx
    call    cell_is_filled
    add     sides.d, eax
    mov     eax, corner.d
    and     eax, 2
    dec     eax
    sub     [along], eax

    add     [surface + Surface.corners + corner], sides.b
    cmp     sides.d, 2
    jb      .next
    mov     byte [surface + Surface.corners + corner], SHUT_CORNER
.next:
    dec     corner.d
    jns     .corner
endproc

; in:   r8 = Vector * of a cell
; out:  eax = 1 if it holds a block, else 0; rcx and r8 to r11 are kept
proc cell_is_filled
    mov     edi, [r8 + Vector.x]
    mov     esi, [r8 + Vector.y]
    mov     edx, [r8 + Vector.z]
    call    get_block
    test    eax, eax
    setnz   al
endproc
