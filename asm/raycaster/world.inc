; The raycaster's world. The rules (game/) write it; the renderer only reads it.
;
;   world_map       MAP_CELLS bytes, row-major: CELL_*
;   door_state      MAP_CELLS bytes: DOOR_CLOSED or DOOR_OPEN
;   door_slide      MAP_CELLS bytes: 0 (shut) to DOOR_TRAVEL (gone). It follows
;                   door_state over a few ticks, and only the picture depends on it.
;   sprites         MAX_SPRITES of Sprite, sprite_count in use
;   lights          MAX_LIGHTS of Light, light_count in use; the first is the muzzle flash
;   level_title     string
; Quadwords:
;   player_x, player_y (Q8), player_angle (degrees), player_health,
;   sprite_count, light_count, tick_count (since the level began),
;   gun_fire_timer (GUN_CYCLE_TICKS down to 0), hurt_timer (HURT_FLASH_TICKS down to 0),
;   keys_held, keys_total, enemies_dead, enemies_total,
;   game_over_flag, victory_flag, last_level_flag, editing_flag
;
; What the main loop calls
;   game_arguments  rdi = count, rsi = array. Takes FILE or --edit FILE, or ends the program.
;   init_game       Begin the current level afresh.
;   next_level      Begin the next, or the first after the last.
;   toggle_door     Use the door ahead.
;   update_game     One tick. It reads the quadwords key_up, key_down, key_strafe_left,
;                   key_strafe_right and key_shoot (each 0 or 1) and turn_degrees (signed).
;   editor_tick     Act on this tick's key_events. out: eax = EDITOR_*
;   editor_draw     edi = 1 if the screen holds something else, or has changed size
%ifndef WORLD_INC
%define WORLD_INC

MAP_SHIFT           equ 5
MAP_SIDE            equ 1 << MAP_SHIFT
MAP_CELLS           equ MAP_SIDE * MAP_SIDE

CELL_SHIFT          equ 8           ; places are Q8
CELL_SIZE           equ 1 << CELL_SHIFT
FULL_TURN           equ 360

CELL_FLOOR          equ 0
CELL_STONE          equ 1
CELL_BRICK          equ 2
CELL_METAL          equ 3
CELL_WOOD           equ 4
CELL_DOOR           equ 5

DOOR_CLOSED         equ 0
DOOR_OPEN           equ 1
DOOR_TRAVEL         equ 16

FULL_HEALTH         equ 100
MOVE_SPEED          equ 16          ; Q8 a tick
ROT_SPEED           equ 5           ; degrees a typed A or D
GUN_CYCLE_TICKS     equ 8
GUN_FLASH_TICKS     equ 4           ; the first of the cycle
HURT_FLASH_TICKS    equ 8

MAX_SPRITES         equ 64

struc Sprite
    .x:             resd 1          ; Q8
    .y:             resd 1          ; Q8
    .type:          resb 1          ; SPRITE_*
    .state:         resb 1          ; ENEMY_*
    .stun_timer:    resb 1
    .attack_timer:  resb 1
    .health:        resd 1
endstruc

SPRITE_NONE         equ 0           ; a key that was picked up
SPRITE_BARREL       equ 1
SPRITE_PILLAR       equ 2
SPRITE_KEY          equ 3
SPRITE_ENEMY        equ 4
SPRITE_CORPSE       equ 5

ENEMY_INACTIVE      equ 0
ENEMY_CHASING       equ 1
ENEMY_HURT          equ 2
ENEMY_DEAD          equ 3

MAX_LIGHTS          equ 17

struc Light
    .x:             resd 1          ; Q8
    .y:             resd 1          ; Q8
    .radius_squared: resd 1         ; Q16
    .intensity:     resw 1          ; 0 is off
    .colour:        resw 1          ; LIGHT_*
endstruc

LIGHT_WHITE         equ 0
LIGHT_RED           equ 1           ; blinks
LIGHT_FLASH         equ 2

EDITOR_STAY         equ 0
EDITOR_PLAY         equ 1
EDITOR_QUIT         equ 2

%endif
