; The world's variables, which world.inc describes, and how a level sets them up.
%include "raycaster/game/rules.inc"
%include "raycaster/levels/level.inc"

NOTICE_TICKS        equ 180

variable world_map, MAP_CELLS
variable obstacle_map, MAP_CELLS            ; 1 where a barrel, its wreck or a pillar stands
variable door_state, MAP_CELLS
variable door_slide, MAP_CELLS
variable door_cells, MAP_CELLS * 2          ; the door_count cells that have a door_state
variable sprites, MAX_SPRITES * Sprite_size
variable sprite_seen, MAX_SPRITES
variable missiles, MAX_MISSILES * Missile_size
variable lights, MAX_LIGHTS * Light_size
variable level_title, TITLE_ROOM

variable difficulty, 8
variable player_x, 8
variable player_y, 8
variable player_angle, 8
variable player_health, 8
variable notice, 8
variable notice_timer, 8

; Declare quadword variables, and list their addresses in the table that is being written.
%macro quadwords 1-*.nolist
    %rep %0
        variable %1, 8
        dd      %1
        %rotate 1
    %endrep
%endmacro

; The variables that init_game clears.
table zero_at_start
    quadwords door_count, sprite_count, light_count, exit_count, tick_count
    quadwords weapon, has_shotgun, shells, key_colours, gun_fire_timer, reload_timer
    quadwords hurt_timer, hurt_mark_timer, hurt_x, hurt_y, blast_timer, blast_x, blast_y
    quadwords keys_held, keys_total, enemies_dead, enemies_total, bosses_alive
    quadwords secrets_found, secrets_total, game_over_flag, victory_flag
    dd      path_goal
endtable

; The type and the kind of each tile from TILE_BARREL on.
table tile_sprites, (TILE_LIGHT - TILE_BARREL) * 2
    db      SPRITE_BARREL, 0, SPRITE_PILLAR, 0
    db      SPRITE_KEY, LOCK_GOLD, SPRITE_KEY, LOCK_RED, SPRITE_KEY, LOCK_BLUE
    db      SPRITE_ENEMY, BREED_GRUNT, SPRITE_ENEMY, BREED_JACKAL
    db      SPRITE_ENEMY, BREED_CASTER, SPRITE_ENEMY, BREED_BOSS
    db      SPRITE_SUPPLY, SUPPLY_HEALTH, SPRITE_SUPPLY, SUPPLY_SHELLS
    db      SPRITE_SUPPLY, SUPPLY_SHOTGUN
endtable

; Begin the current level afresh.
proc init_game, rbx
    call    init_trig
    call    level_fetch
    call    flood_inside
    mov     edi, level_title
    mov     esi, level + Level.title
    call    string_append

    mov     ecx, zero_at_start.bytes / 4
.zero:
    mov     eax, [zero_at_start + (rcx - 1) * 4]
    and     qword [rax], 0
    loop    .zero
    xor     eax, eax
    mov     edi, sprite_seen
    mov     cl, MAX_SPRITES
    rep stosb
    mov     edi, missiles
    mov     ecx, MAX_MISSILES * Missile_size / 8
    rep stosq
    mov     qword [player_health], FULL_HEALTH
    mov     edx, LIGHT_FLASH
    call    add_light

    xor     ebx, ebx
.cell:
    mov     edi, ebx
    call    set_up_cell
    inc     ebx
    cmp     ebx, MAP_CELLS
    jb      .cell
    mov     edi, NOTICE_FIND_ALL
    cmp     dword [exit_count], 0
    je      .announce
    mov     edi, NOTICE_FIND_EXIT
.announce:
    call    announce
    tail_call update_lights
endproc after_jump

; Show the player a notice for a few seconds.
; in:   edi = NOTICE_*
leaf announce
    changes_only
    mov     [notice], edi
    mov     byte [notice_timer], NOTICE_TICKS
endproc

; Turn a tile of the level into its part of the world: a wall, a door, a sprite, a light or the
; start. All that is outside the outer wall becomes stone.
; in:   edi = cell
leaf set_up_cell
    alias   tile, rdx
    mov     edi, edi
    movzx   tile.d, byte [level + Level.tiles + rdi]
    mov     byte [door_state + rdi], DOOR_CLOSED
    mov     byte [door_slide + rdi], 0
    mov     eax, OBSTACLE_TILES
    bt      eax, tile.d
    setc    [obstacle_map + rdi]
    cmp     tile.d, TILE_BARREL
    jae     .on_floor
    mov     [world_map + rdi], tile.b
    cmp     tile.d, CELL_DOOR
    jb      .done
    mov     rax, [door_count]
    mov     [door_cells + rax * 2], di
    inc     qword [door_count]
    cmp     tile.d, CELL_EXIT
    jb      .done
    ja      .secret
    inc     qword [exit_count]
.done:
    return
.secret:
    tail_call disguise_secret

.on_floor:
    cmp     byte [flooded + rdi], 0
    sete    [world_map + rdi]               ; CELL_STONE or CELL_FLOOR
    mov     esi, edi
    and     edi, MAP_SIDE - 1
    shr     esi, MAP_SHIFT
    shl     edi, CELL_SHIFT
    shl     esi, CELL_SHIFT
    or      edi, CELL_SIZE / 2
    or      esi, CELL_SIZE / 2
    cmp     tile.d, TILE_BLANK
    je      .done
    cmp     tile.d, TILE_START
    jae     .start
    cmp     tile.d, TILE_LIGHT
    jae     .light
    tail_call add_sprite
.light:
    sub     tile.d, TILE_LIGHT
    tail_call add_light
.start:
    sub     tile.d, TILE_START
    imul    tile.d, FULL_TURN / DIRECTIONS
    mov     [player_x], rdi
    mov     [player_y], rsi
    mov     [player_angle], tile
endproc

; Make a secret wall of the same material as the first plain wall beside it, or of stone.
; in:   edi = its cell, which is not on the map's edge
leaf disguise_secret
    inc     qword [secrets_total]
    xor     ecx, ecx
.neighbour:
    movsx   eax, byte [direction_steps + rcx]
    add     eax, edi
    mov     al, [level + Level.tiles + rax]
    dec     eax
    cmp     al, CELL_WOOD
    jb      .found
    inc     ecx
    cmp     ecx, DIRECTIONS
    jb      .neighbour
    return
.found:
    add     [world_map + rdi], al
endproc

; Add a sprite, and count it if it is a key or an enemy.
; in:   edi = x, esi = y, rdx = its tile
proc add_sprite
    imul    eax, [sprite_count], Sprite_size
    inc     qword [sprite_count]
    mov     [sprites + rax + Sprite.x], edi
    mov     [sprites + rax + Sprite.y], esi
    lea     edi, [sprites + rax]
    and     qword [rdi + Sprite.type], 0    ; clear .type and all the fields after it
    movzx   edx, word [tile_sprites + (rdx - TILE_BARREL) * 2]
    mov     [rdi + Sprite.type], dl
    mov     [rdi + Sprite.kind], dh
    cmp     dl, SPRITE_KEY
    je      .key
    cmp     dl, SPRITE_ENEMY
    jne     .done
    call    breed_of
    mov     ax, [rax + Breed.health]
    mov     [rdi + Sprite.health], ax
    inc     qword [enemies_total]
    cmp     dh, BREED_BOSS
    jne     .done
    inc     qword [bosses_alive]
    return
.key:
    inc     qword [keys_total]
.done:
endproc
