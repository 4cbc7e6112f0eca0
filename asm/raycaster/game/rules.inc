; The numbers of the rules that only the rules need. docs/rules.md explains them.
%ifndef RULES_INC
%define RULES_INC
%include "raycaster/world.inc"

BODY_RADIUS         equ 48                  ; Q8: half the side of a body's square
BODY_GAP            equ 128                 ; Q8: the least distance between two bodies
REACH               equ 192                 ; Q8, Manhattan: of a blow, and to pick up a key

DOOR_REACH          equ 384                 ; Q8
DOOR_PROBE_STEP     equ 32                  ; Q8
DOOR_SPEED          equ 2                   ; of door_slide, a tick

ENEMY_SIGHT         equ 16 * CELL_SIZE      ; Manhattan
ENEMY_SPEED         equ 4                   ; Q8 on each axis, a tick
ENEMY_DAMAGE        equ 10
ATTACK_TICKS        equ 32
STUN_TICKS          equ 10

SHOT_DAMAGE         equ 34
SHOT_HALF_WIDTH     equ 64                  ; Q8

%endif
