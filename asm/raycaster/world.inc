; The raycaster's world: the interface of game/. The rules write it, and the renderer reads it.
;
; The map is 32 by 32 "cells". Positions are Q8: fixed-point numbers in which one cell is 256. A
; "sprite" is anything that stands on the floor, and a "missile" is a fireball in flight.
%ifndef WORLD_INC
%define WORLD_INC
%include "platform.inc"

; What the main loop calls
;   init_game       Begin the current level afresh.
;   toggle_door     Use the door, the secret wall or the exit ahead.
;   update_game     One tick, with the controls of input.inc.
public init_game, toggle_door, update_game

; The map: MAP_CELLS bytes each, row-major
;   world_map       CELL_*
;   door_state      DOOR_CLOSED or DOOR_OPEN
;   door_slide      0 (closed) to DOOR_TRAVEL (open). It follows door_state over a few ticks,
;                   and only the picture depends on it.
public world_map, door_state, door_slide

; What is on it
;   sprites         MAX_SPRITES of Sprite, sprite_count in use
;   sprite_seen     a byte for each. init_game clears it, the renderer sets it, no rule reads it.
;   missiles        MAX_MISSILES of Missile; a free one has the type SPRITE_NONE
;   lights          MAX_LIGHTS of Light, light_count in use; the first is the flash of the gun
;                   or of a blast
;   level_title     string
public sprites, sprite_count, sprite_seen, missiles, lights, light_count, level_title

; Quadwords. Each timer counts ticks down to 0.
public player_x, player_y           ; Q8
public player_angle                 ; degrees
public player_health
public difficulty                   ; DIFFICULTY_*; it lasts from level to level
public weapon, has_shotgun, shells  ; WEAPON_*, 0 or 1, a count
public key_colours                  ; a bit for each LOCK_* whose key is held
public keys_held, keys_total, enemies_dead, enemies_total, secrets_found, secrets_total
public bosses_alive
public tick_count                   ; since the level began
public gun_fire_timer, reload_timer, hurt_timer
public hurt_mark_timer, hurt_x, hurt_y      ; where the last hit came from
public notice, notice_timer         ; NOTICE_*: what the player was last told
public game_over_flag, victory_flag

; Routines that the renderer may call too
public spread, step_along

MAP_SHIFT           equ 5
MAP_SIDE            equ 1 << MAP_SHIFT
MAP_CELLS           equ MAP_SIDE * MAP_SIDE

CELL_SHIFT          equ 8           ; places are Q8
CELL_SIZE           equ 1 << CELL_SHIFT
FULL_TURN           equ 360

LOCK_GOLD           equ 0
LOCK_RED            equ 1
LOCK_BLUE           equ 2
LOCKS               equ 3

; Every cell from CELL_DOOR on has a door_state, though an exit never opens.
CELL_FLOOR          equ 0
CELL_STONE          equ 1
CELL_BRICK          equ 2
CELL_METAL          equ 3
CELL_WOOD           equ 4
CELL_DOOR           equ 5
CELL_LOCKED         equ 6           ; plus LOCK_*
CELL_EXIT           equ CELL_LOCKED + LOCKS
CELL_SECRET         equ CELL_EXIT + 1   ; plus its material, less CELL_STONE
CELL_TYPES          equ CELL_SECRET + CELL_WOOD

DOOR_CLOSED         equ 0
DOOR_OPEN           equ 1
DOOR_TRAVEL         equ 16

UNREACHED           equ -1          ; in the table that `spread` fills

DIFFICULTY_EASY     equ -1
DIFFICULTY_NORMAL   equ 0
DIFFICULTY_HARD     equ 1

WEAPON_PISTOL       equ 0
WEAPON_SHOTGUN      equ 1

FULL_HEALTH         equ 100
BOSS_HEALTH         equ 2400
MOVE_SPEED          equ 16          ; Q8 a tick
ROT_SPEED           equ 5           ; degrees for one press of A or D
GUN_CYCLE_TICKS     equ 8           ; between two shots
GUN_FLASH_TICKS     equ 4           ; the muzzle flashes for the first of those
RELOAD_TICKS        equ 28          ; of the shotgun
HURT_FLASH_TICKS    equ 8
BLAST_TICKS         equ 26
CASTER_THROW_TICKS  equ 80          ; while its attack timer is above this, it is winding up
BOSS_THROW_TICKS    equ 64

MAX_SPRITES         equ 192
SPRITE_SHIFT        equ 4

struc Sprite
    .x:             resd 1          ; Q8
    .y:             resd 1          ; Q8
    .type:          resb 1          ; SPRITE_*
    .state:         resb 1          ; ENEMY_*
    .stun_timer:    resb 1          ; for a blast: the ticks that are left of it
    .attack_timer:  resb 1
    .health:        resw 1
    .kind:          resb 1          ; LOCK_* of a key, BREED_* of an enemy or a corpse, SUPPLY_*
    .detour_timer:  resb 1
endstruc

MAX_MISSILES        equ 32

; A missile has the same size and first fields as a Sprite, so that the renderer can draw it as one.
struc Missile
    .x:             resd 1
    .y:             resd 1
    .type:          resb 1
    .step_x:        resw 1          ; Q8 a tick
    .step_y:        resw 1
    .unused:        resb 3
endstruc

%if Sprite_size != 1 << SPRITE_SHIFT || Missile_size != Sprite_size
    %error a sprite or a missile has the wrong size
%endif

SPRITE_NONE         equ 0           ; something that was picked up
SPRITE_BARREL       equ 1
SPRITE_PILLAR       equ 2
SPRITE_KEY          equ 3
SPRITE_ENEMY        equ 4
SPRITE_CORPSE       equ 5
SPRITE_SUPPLY       equ 6
SPRITE_BLAST        equ 7           ; a barrel as it explodes
SPRITE_WRECK        equ 8           ; what is left of the barrel afterwards
SPRITE_FIREBALL     equ 9

BREED_GRUNT         equ 0
BREED_JACKAL        equ 1
BREED_CASTER        equ 2
BREED_BOSS          equ 3
BREEDS              equ 4

SUPPLY_HEALTH       equ 0
SUPPLY_SHELLS       equ 1
SUPPLY_SHOTGUN      equ 2
SUPPLIES            equ 3

ENEMY_INACTIVE      equ 0                   ; asleep
ENEMY_CHASING       equ 1
ENEMY_HURT          equ 2
ENEMY_DEAD          equ 3

NOTICE_FIND_ALL     equ 1
NOTICE_FIND_EXIT    equ 2
NOTICE_SEALED       equ 3
NOTICE_SECRET       equ 4
NOTICE_LOCKED       equ 5           ; plus LOCK_*
NOTICE_KEY          equ NOTICE_LOCKED + LOCKS   ; likewise
NOTICE_SUPPLY       equ NOTICE_KEY + LOCKS      ; plus SUPPLY_*

MAX_LIGHTS          equ 61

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

%endif
