; What the files of game/ share with one another. docs/rules.md explains the numbers.
%ifndef RULES_INC
%define RULES_INC
%include "raycaster/world.inc"
%include "raycaster/input.inc"

; world.asm
public obstacle_map, door_cells, door_count, exit_count
public blast_timer, blast_x, blast_y, announce
; bodies.asm
public is_passable, cell_at, cell_of_player, crowd_gather, crowd_toggle, slide
; steps.asm
public step_towards, veer, way_to_player
; paths.asm
public line_is_clear, line_to_player, next_cell, path_goal, wake_those_in_earshot
; player.asm, things.asm and doors.asm
public turn_player, move_player, hurt_player, update_things, slide_doors
; enemies.asm and fireballs.asm
public breed_of, update_enemies, throw_fireballs, update_missiles
; weapons.asm
public choose_weapon, fire_gun, burn_blast
; lights.asm
public add_light, update_lights

BODY_RADIUS         equ 48                  ; Q8: half the side of a body's square
BODY_GAP            equ 128                 ; Q8: the least distance between two bodies
REACH               equ 192                 ; Q8, |dx| + |dy|: for a blow, and for picking things up

; A kind of enemy.
struc Breed
    .health:        resw 1
    .keeps_off:     resw 1                  ; Q8: it comes no nearer while it sees the player
    .speed:         resb 1                  ; Q8 a tick
    .swerve:        resb 1                  ; how far it veers from a straight chase, in quarters
    .damage:        resb 1                  ; of a blow
    .attack_ticks:  resb 1                  ; between two blows
    .stun_ticks:    resb 1                  ; for which a hit stops it
    .half_width:    resb 1                  ; Q8, as a target
    .fireballs:     resb 1                  ; in one throw
    ; From a throw until it can wind up again; 0 if it never throws.
    .throw_ticks:   resb 1
endstruc

%endif
