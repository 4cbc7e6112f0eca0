; Lighting: how much the level's lights give to a place, and the shade of what stands there. Light
; is worked out once for each "tile", a square a quarter of a cell wide, and cached.
%include "raycaster/render/render.inc"

MAX_GLOW            equ 5           ; the most levels, or steps of red, that lights can add
FADE_DISTANCE       equ 8 * RAY_UNIT    ; where half of the brightness is lost
NEAREST_LEVEL       equ 10          ; the level at distance 0, less 1
FIGURE_LEVEL        equ 12          ; the brightest for a sprite; any more would bleach it
SIDE_LEVELS         equ 2           ; how much darker a face of SIDE_Y is
FARTHEST_LIGHT      equ 6           ; no light reaches more cells than this
TILES_PER_CELL      equ CELL_SIZE >> TILE_SHIFT

; The tier at each whole distance, up to more than the map's diagonal.
table tiers, 2 * MAP_SIDE
    db      0, 0, 1, 1, 2, 2, 2, 2
    times 2 * MAP_SIDE - 8 db 3
endtable

variable hurt_shade, 8              ; SHADE_HURT during the flash, else 0

; For each tile: 0 if it has not been worked out since the lights last changed, or else LIT(its
; carpet colour) + the shade that the lights add. In shade blocks, that shade's level is the number
; of tiers by which the tile is brightened.
variable tile_cache, TILE_MAP_SIDE * TILE_MAP_SIDE * 2

; For each column of the map and then each row, a bit for each light that may reach it.
variable light_reach, 2 * MAP_SIDE * 8

; Add up the lights that reach a place. tiles_forget must have been called since they changed.
; in:   edi, esi = x and y, Q8
; out:  eax = the intensity of the strongest (of equals, the first), or 0; edx = its LIGHT_*; ecx =
;       the glow of all, and esi = of the red ones. A light's glow is its intensity times 1 -
;       distance^2 / radius^2, in Q8.
leaf light_at, rbx, rbp
    alias   light, rbx
    alias   nearby, rbp
    alias   strongest, r8
    alias   colour, r9
    alias   glow, r10
    alias   red_glow, r11
    xor     strongest.d, strongest.d
    xor     colour.d, colour.d
    xor     glow.d, glow.d
    xor     red_glow.d, red_glow.d
    mov     eax, edi
    movzx   eax, ah
    mov     nearby, [light_reach + rax * 8]
    mov     eax, esi
    movzx   eax, ah
    and     nearby, [light_reach + (MAP_SIDE + rax) * 8]
.light:
    bsf     light, nearby
    jz      .done
    btr     nearby, light
    imul    light.d, Light_size
    add     light.d, lights
    mov     ecx, [light + Light.x]
    mov     edx, [light + Light.y]
    sub     ecx, edi
    sub     edx, esi
    imul    ecx, ecx
    imul    edx, edx
    add     ecx, edx
    mov     eax, [light + Light.radius_squared]
    sub     eax, ecx
    jbe     .light

    movzx   ecx, word [light + Light.intensity]
    cmp     ecx, strongest.d
    jbe     .add_glow
    mov     strongest.d, ecx
    movzx   colour.d, word [light + Light.colour]
.add_glow:
    shl     ecx, 8
    mul     ecx
    div     dword [light + Light.radius_squared]
    add     glow.d, eax
    cmp     word [light + Light.colour], LIGHT_RED
    jne     .light
    add     red_glow.d, eax
    jmp     .light
.done:
    mov     eax, strongest.d
    mov     edx, colour.d
    mov     ecx, glow.d
    mov     esi, red_glow.d
endproc

; Empty tile_cache, and fill light_reach. Call it when the lights, the map or the look change.
leaf tiles_forget
    alias   number, r8
    alias   bit, r9
    mov     edi, tile_cache
    mov     ecx, TILE_MAP_SIDE * TILE_MAP_SIDE * 2 / 8
    xor     eax, eax
    rep stosq
    mov     edi, light_reach
    mov     cl, 2 * MAP_SIDE
    rep stosq
    mov     number.d, [light_count]
.light:
    dec     number.d
    js      .done
    imul    esi, number.d, Light_size
    cmp     word [lights + rsi + Light.intensity], 0
    je      .light
    xor     bit.d, bit.d
    bts     bit, number
    movzx   edi, byte [lights + rsi + Light.x + 1]
    movzx   esi, byte [lights + rsi + Light.y + 1]
    mov     ecx, 2 * FARTHEST_LIGHT + 1
.cell:
    lea     eax, [rdi + rcx - 1 - FARTHEST_LIGHT]
    and     eax, MAP_SIDE - 1
    or      [light_reach + rax * 8], bit
    lea     eax, [rsi + rcx - 1 - FARTHEST_LIGHT]
    and     eax, MAP_SIDE - 1
    or      [light_reach + (MAP_SIDE + rax) * 8], bit
    loop    .cell
    jmp     .light
.done:
endproc

; Work out a tile's entry in the cache.
; in:   edi = tile
; out:  eax = the entry
proc tile_fill, rbx, rbp
    alias   tile, rbx
    alias   entry, rbp
    mov     tile.d, edi
    mov     eax, LIT(CARPET)
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    je      .light
    call    tile_carpet
.light:
    mov     entry.d, eax
    or      entry.d, [hurt_shade]
    mov     edi, tile.d
    mov     esi, tile.d
    and     edi, TILE_MAP_SIDE - 1
    shr     esi, TILE_MAP_SHIFT
    lea     edi, [rdi * 2 + 1]
    lea     esi, [rsi * 2 + 1]
    shl     edi, TILE_SHIFT - 1
    shl     esi, TILE_SHIFT - 1
    call    light_at
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    jne     .smooth

    mov     ecx, eax
    shr     ecx, 1
    xor     esi, esi
    cmp     edx, LIGHT_RED
    jne     .limit
    mov     esi, 2                          ; red: a faint tint, or a deep one from a bright light
    jrcxz   .limit
    add     esi, esi
    jmp     .limit
.smooth:
    mov     eax, esi                        ; red light brightens half as much as white
    shr     eax, 1
    sub     ecx, eax
    add     ecx, 128
    shr     ecx, 8
    add     esi, 128
    shr     esi, 8
.limit:
    mov     eax, MAX_GLOW
    cmp     ecx, eax
    cmovb   eax, ecx
    mov     ecx, MAX_GLOW
    cmp     esi, ecx
    cmovb   ecx, esi
    shl     ecx, SHADE_RED_SHIFT
    or      eax, ecx
    or      eax, entry.d
    mov     [tile_cache + tile * 2], ax
endproc

; Choose a tile's carpet: checks half a cell wide, with a border along the walls.
; in:   edi = tile
; out:  eax = LIT(colour)
leaf tile_carpet
    alias   x, rdi
    alias   y, rsi
    mov     y.d, x.d
    shr     y.d, TILE_MAP_SHIFT
    and     x.d, TILE_MAP_SIDE - 1
    mov     eax, x.d
    xor     eax, y.d
    and     eax, 2
    imul    eax, CHECK_BIT / 2
    add     eax, LIT(CARPET)

    mov     ecx, 4                          ; is any diagonal neighbour of the tile in a wall?
.corner:
    mov     edx, ecx
    and     edx, 2
    lea     edx, [y + rdx - 1]
    and     edx, -TILES_PER_CELL
    imul    edx, MAP_SIDE
    lea     r8d, [rcx * 2]
    and     r8d, 2
    lea     r8d, [x + r8 - 1]
    add     edx, r8d
    shr     edx, CELL_SHIFT - TILE_SHIFT
    and     edx, MAP_CELLS - 1
    cmp     byte [world_map + rdx], CELL_FLOOR
    loope   .corner
    je      .done
    mov     eax, LIT(CARPET_EDGE)
.done:
endproc

; Add to a shade the brightness that is left at a distance, 2 to 10. This is for the pixel look.
; in:   edi = distance x1024, at least 1; esi = shade
; out:  eax = shade
leaf distance_level
    changes_only rax, rdx, rdi
    mov     eax, NEAREST_LEVEL * FADE_DISTANCE
    add     edi, FADE_DISTANCE
    xor     edx, edx
    div     edi
    lea     eax, [rax + rsi + 1]
endproc

; Work out the shade of a wall, from its distance, its side and the light at its place.
; in:   edi = distance x1024, at least 1; ecx = SIDE_*; r8d, r9d = x and y, Q8
; out:  eax = shade
leaf surface_shade
    alias   tile, r9
    shr     r8d, TILE_SHIFT
    shr     tile.d, TILE_SHIFT
    shl     tile.d, TILE_MAP_SHIFT
    add     tile.d, r8d
    and     tile.d, TILE_MAP_SIDE * TILE_MAP_SIDE - 1
.look_up:
    movzx   esi, byte [tile_cache + tile * 2]
    sub     esi, BANK_BIT                   ; every filled entry has that bit, from its carpet
    jb      .unknown
    cmp     dword [canvas_look], CANVAS_SHADE_BLOCKS
    jne     .smooth
    shr     edi, RAY_SHIFT
    and     edi, tiers.bytes - 1
    movzx   edi, byte [tiers + rdi]
    lea     eax, [rsi + rcx]
    and     esi, SHADE_LEVELS - 1
    sub     eax, esi
    sub     edi, esi
    jbe     .done
    lea     eax, [rax + rdi * 2]
.done:
    return
.smooth:
    imul    ecx, SIDE_LEVELS
    sub     esi, ecx
    tail_call distance_level
.unknown:
    push    rdi
    push    rcx
    push    tile
    mov     edi, tile.d
    call    tile_fill
    pop     tile
    pop     rcx
    pop     rdi
    jmp     .look_up
endproc after_jump

; Work out the shade of a sprite or the gun. They take less red than walls do, so that they stand
; out in red light.
; in:   edi = distance x1024, at least 1; r8d, r9d = x and y, Q8
; out:  eax = shade
proc figure_shade
    mov     ecx, SIDE_X
    call    surface_shade
    mov     ecx, eax
    and     ecx, SHADE_LEVELS - 1
    sub     ecx, FIGURE_LEVEL
    jbe     .redden
    sub     eax, ecx
.redden:
    and     eax, ~(3 << SHADE_RED_SHIFT)    ; a red of 4 or more becomes 2, and any less becomes 0
    btr     eax, SHADE_RED_SHIFT + 2
    jnc     .done
    or      eax, 2 << SHADE_RED_SHIFT
.done:
endproc
