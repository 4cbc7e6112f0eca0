; Lighting the faces of blocks. A texel's light depends on the way that it faces, on a second ray
; toward the sun, on the blocks around it, and on lamps. That is costly, so it is worked out when a
; ray first reaches the texel, and cached until a block changes.
%include "voxel/render/render.inc"

UNLIT               equ -1                  ; in surface_inks: not worked out yet
; Xor flips v, as textures are drawn from the top down.
TOP_DOWN            equ TEXELS - TEXTURE_SIZE
WHOLE_QUARTERS      equ 0xCC                ; the bits of a texel that choose its 4x4 square
UNLAMPED            equ 6                   ; the darkness by lamplight is this, less the glow,
BRIGHTEST           equ -2                  ; but at least this
BLEND_BITS          equ 2 * (TEXEL_BITS + 1)

; The key in each slot; no face has key 0, which means none.
variable surface_keys, SURFACES * 4
variable surfaces, SURFACES * Surface_size
variable surface_inks, SURFACES * TEXELS
variable surfaces_revision, 4               ; the Game.revision that the cache is for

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
table block_textures, PLACEABLE_BLOCKS * 3
    db      TEXTURE_GRASS_SIDE, TEXTURE_DIRT, TEXTURE_GRASS
    times 3 db TEXTURE_STONE
    times 3 db TEXTURE_BRICK
    times 3 db TEXTURE_PLANKS
    db      TEXTURE_BARK, TEXTURE_RINGS, TEXTURE_RINGS
    times 3 db TEXTURE_LEAVES
    times 3 db TEXTURE_SAND
    times 3 db TEXTURE_WATER
    times 3 db TEXTURE_GLASS
    times 3 db TEXTURE_LAMP
endtable

; Forget every surface if a block has changed.
proc surfaces_refresh
    mov     eax, [game + Game.revision]
    cmp     eax, [surfaces_revision]
    je      .done
    mov     [surfaces_revision], eax
    mov     edi, surface_keys
    mov     ecx, SURFACES / 2
    xor     eax, eax
    rep stosq
    call    glow_refresh
.done:
endproc

; Light a texel, and store it in the cache. If its slot holds another surface, replace that.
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
    cmp     ecx, INK_CLEAR
    je      .remember
    mov     edx, ecx                        ; limit the darkness, so the ink stays in its ramp
    and     edx, SHADES - 1
    cmp     eax, edx
    cmovg   eax, edx
    sub     edx, SHADES - 1
    cmp     eax, edx
    cmovl   eax, edx
    sub     ecx, eax
.remember:
    mov     [memory], cl
    mov     eax, ecx
endproc

; Work out a texel's light: the darkness from the corners, plus that by the sun or by lamps,
; whichever is less.
; in:   rdi = Surface *, esi = texel
; out:  eax = how many shades darker than its texture it is; near a lamp, maybe below 0
proc texel_darkness, rbx, rbp, r12, Vector_size
    alias   surface, rbx
    alias   darkness, rbp
    alias   by_lamps, r12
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
%macro blend_corners 2.nolist               ; the answer's register, and the field of the four
    movzx   eax, byte [surface + %2]
    movzx   ecx, byte [surface + %2 + 1]
    movzx   edx, byte [surface + %2 + 2]
    movzx   %1, byte [surface + %2 + 3]
    blend   eax, ecx, u.d
    blend   edx, %1, u.d
    blend   ecx, %1, v.d
    add     %1, 1 << BLEND_BITS - 1
    shr     %1, BLEND_BITS
%endmacro
    mov     darkness.d, [surface + Surface.corners]
    test    darkness.d, darkness.d
    jz      .lamps
    blend_corners darkness.d, Surface.corners
.lamps:
    mov     by_lamps.d, UNLAMPED
    cmp     dword [surface + Surface.glows], 0
    je      .sun
    blend_corners esi, Surface.glows
    sub     by_lamps.d, esi
    mov     eax, BRIGHTEST
    cmp     by_lamps.d, eax
    cmovl   by_lamps.d, eax

.sun:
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
    call    light_cast
    movzx   ecx, byte [surface + Surface.sunlit]
    test    eax, eax
    jz      .done
    movzx   ecx, byte [surface + Surface.shaded]
.done:
    cmp     ecx, by_lamps.d
    cmovg   ecx, by_lamps.d
    lea     eax, [darkness + rcx]
endproc

; Fill a Surface: its texture, its axes, and the light at its corners.
; in:   rdi = Surface *, esi = its key
proc surface_describe, rbx, rbp, r12, Face_size
    alias   surface, rbx
    alias   blur, rbp
    alias   kind, r12                       ; TEXTURE_*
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
    mov     kind.d, eax
    mov     dword [surface + Surface.shuffle], TOP_DOWN
    cmp     eax, TEXTURE_GLASS
    jne     .not_glass
    test    blur.d, blur.d                  ; blurred any more, its frame would vanish
    setnz   blur.b
.not_glass:
    cmp     eax, TEXTURE_GRASS
    jne     .textured
    mov     ecx, [rsp + Face.cell + Vector.z]   ; shuffle its squares, so that a lawn has no pattern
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
    cmp     kind.d, TEXTURE_LAMP
    jb      .lit_from_outside
    xor     eax, eax                        ; a lamp shines by itself, and TEXTURE_NONE is unseen
    mov     [surface + Surface.corners], eax
    mov     [surface + Surface.glows], eax
    mov     [surface + Surface.sunlit], al
    mov     [surface + Surface.shaded], al
    return

.lit_from_outside:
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
    call    corners_light
endproc

; A short cut for open ground: if a cell's box of air holds every ray from it toward the sun, none
; of its texels can be in shadow.
; in:   rdi = Vector * of a cell
; out:  eax = 1 if it does, 0 if each texel needs a ray of its own
leaf sees_whole_sun
    alias   box, rsi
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
    alias   drift, rdx                      ; the most cells sideways that such a ray touches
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

; Choose a face's texture. Covered dirt has no grass, and glass against glass has no face.
; in:   rdi = Face *
; out:  eax = TEXTURE_*
proc face_texture
    alias   face, r8
    alias   part, r9                        ; 0 for a side, 1 for the bottom, 2 for the top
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
    cmp     eax, BLOCK_GLASS
    je      .glass
    cmp     eax, BLOCK_DIRT
    jne     .plain
    inc     esi
    call    stops_light
    test    eax, eax
    jz      .plain
    mov     eax, TEXTURE_DIRT
    return

.glass:                                     ; look at the cell in front
    mov     eax, [face + Face.side]
    cmp     dword [face + Face.axis], AXIS_Y
    jb      .along_x
    je      .along_y
    add     edx, eax
    jmp     .front
.along_x:
    add     edi, eax
    jmp     .front
.along_y:
    add     esi, eax
.front:
    call    get_block
    cmp     eax, BLOCK_GLASS
    jne     .plain
    mov     eax, TEXTURE_NONE
    return
.plain:
    movzx   eax, byte [block_textures + rcx + part]
endproc
