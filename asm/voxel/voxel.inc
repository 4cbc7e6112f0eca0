; The world, the player and the state of play.
;
; y is up. At a yaw of 0 the player faces -z, with +x to the right.
%ifndef VOXEL_INC
%define VOXEL_INC

%include "platform.inc"

; random.asm
public random_state, random_below

; game/
public game, game_init, game_tick
public world, stale_layers, block_index, get_block, set_block, init_world, world_replaced
public aim, place_block, remove_block, eye_position
public sine_and_cosine, heading_get
public player_spawn, player_tick, body_blocked
public landscape_generate, splash_build

; tracer/ and render/, as the main loop and the rules use them
public tracer_init, boxes_refresh, ray_cast, face_locate
public render_init, render_resize, render_frame

WORLD_BITS          equ 5
WORLD_SIZE          equ 1 << WORLD_BITS
WORLD_BLOCKS        equ WORLD_SIZE * WORLD_SIZE * WORLD_SIZE    ; x runs fastest, then z, then y

BLOCK_AIR           equ 0
BLOCK_DIRT          equ 1                   ; grass grows on it where it is uncovered
BLOCK_STONE         equ 2
BLOCK_BRICK         equ 3
BLOCK_PLANKS        equ 4
BLOCK_LOG           equ 5
BLOCK_LEAVES        equ 6
BLOCK_SAND          equ 7
BLOCK_WATER         equ 8                   ; only in landscapes; the player wades through it
PLACEABLE_BLOCKS    equ 7

FLAT_START          equ WORLD_SIZE / 2      ; the player's first z; x is the middle
LANDSCAPE_START     equ WORLD_SIZE - 3

AXIS_X              equ 0
AXIS_Y              equ 1
AXIS_Z              equ 2
AXES                equ 3

struc Vector
    .x:             resd 1
    .y:             resd 1
    .z:             resd 1
endstruc

POSITION_BITS       equ 16                  ; the player's place is Q16, in blocks
BLOCK               equ 1 << POSITION_BITS
ANGLE_BITS          equ 8                   ; angles are Q8, in degrees
DEGREE              equ 1 << ANGLE_BITS
SINE_BITS           equ 18
HEADING_BITS        equ 28                  ; unit vectors of the camera
RAY_BITS            equ 12                  ; where a ray starts, and its direction

; The way the player looks, as three unit vectors.
struc Heading
    .forward:       resb Vector_size
    .right:         resb Vector_size
    .up:            resb Vector_size
endstruc

; A face of a block.
struc Face
    .cell:          resb Vector_size
    .axis:          resd 1                  ; that it is square to
    .side:          resd 1                  ; +1 or -1: which way it faces along that axis
endstruc

; All that the picture depends on, but for the blocks themselves.
struc Game
    .eye:           resb Vector_size
    .yaw:           resd 1                  ; to the right, 0 up to 360 degrees
    .pitch:         resd 1                  ; upward, within 90 degrees
    .rise:          resd 1                  ; upward speed, Q16 blocks a tick
    .revision:      resd 1                  ; counts changes to the blocks
    .landscapes:    resd 1                  ; how many have been generated
    .mode:          resb 1
    .block:         resb 1                  ; what Q places
    .grounded:      resb 1
    .flying:        resb 1
    .built:         resb 1                  ; 1 if a new world would lose the player's work
endstruc

MODE_SPLASH         equ 0
MODE_PLAY           equ 1
MODE_HELP           equ 2
MODE_ASK_RESET      equ 3
MODE_ASK_LANDSCAPE  equ 4

; The held keys, as bits.
MOVE_FORWARD        equ 0
MOVE_BACK           equ 1
MOVE_RIGHT          equ 2
MOVE_LEFT           equ 3
TURN_RIGHT          equ 4
TURN_LEFT           equ 5
LOOK_UP             equ 6
LOOK_DOWN           equ 7
MOVE_UP             equ 8
MOVE_DOWN           equ 9
CONTROLS            equ 10

%endif
