; The world's variables, which world.inc describes, and how a level sets them up.
%include "macros.inc"
%include "raycaster/game/rules.inc"
%include "raycaster/levels/level.inc"
extern init_trig, string_append, level, level_fetch, flood_inside, flooded
extern add_light, update_lights

variable world_map, MAP_CELLS
variable obstacle_map, MAP_CELLS
variable door_state, MAP_CELLS
variable door_slide, MAP_CELLS
variable door_cells, MAP_CELLS * 2
variable sprites, MAX_SPRITES * Sprite_size
variable lights, MAX_LIGHTS * Light_size
variable level_title, TITLE_ROOM

variable player_x, 8
variable player_y, 8
variable player_angle, 8
variable player_health, 8
variable door_count, 8
variable sprite_count, 8
variable light_count, 8
variable tick_count, 8
variable gun_fire_timer, 8
variable hurt_timer, 8
variable keys_held, 8
variable keys_total, 8
variable enemies_dead, 8
variable enemies_total, 8
variable game_over_flag, 8
variable victory_flag, 8

table zero_at_start
    dd      door_count, sprite_count, light_count, tick_count, gun_fire_timer, hurt_timer
    dd      keys_held, keys_total, enemies_dead, enemies_total, game_over_flag, victory_flag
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
    return  update_lights
endproc noreturn

; Turn a tile into its part of the world. All that is outside the rim becomes stone.
; in:   edi = cell
leaf set_up_cell
    mov     edi, edi
    movzx   edx, byte [level + Level.tiles + rdi]
    mov     byte [door_state + rdi], DOOR_CLOSED
    mov     byte [door_slide + rdi], 0
    mov     eax, OBSTACLE_TILES
    bt      eax, edx
    setc    [obstacle_map + rdi]
    cmp     edx, CELL_DOOR
    ja      .on_floor
    mov     [world_map + rdi], dl
    jb      .done
    mov     rax, [door_count]
    mov     [door_cells + rax * 2], di
    inc     qword [door_count]
.done:
    return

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
    cmp     edx, TILE_BLANK
    je      .done
    cmp     edx, TILE_START
    jae     .start
    cmp     edx, TILE_WHITE_LIGHT
    jae     .light
    sub     edx, TILE_BEFORE_SPRITES
    return  add_sprite
.light:
    sub     edx, TILE_WHITE_LIGHT - LIGHT_WHITE
    return  add_light
.start:
    sub     edx, TILE_START
    imul    edx, FULL_TURN / DIRECTIONS
    mov     [player_x], rdi
    mov     [player_y], rsi
    mov     [player_angle], rdx
endproc

; in:   edi = x, esi = y, edx = SPRITE_*
leaf add_sprite
    imul    eax, [sprite_count], Sprite_size
    add     eax, sprites
    inc     qword [sprite_count]
    mov     [rax + Sprite.x], edi
    mov     [rax + Sprite.y], esi
    mov     [rax + Sprite.type], edx        ; and ENEMY_INACTIVE, with both timers at 0
    and     dword [rax + Sprite.health], 0
    cmp     edx, SPRITE_KEY
    jb      .done
    je      .key
    mov     byte [rax + Sprite.health], FULL_HEALTH
    inc     qword [enemies_total]
    return
.key:
    inc     qword [keys_total]
.done:
endproc
