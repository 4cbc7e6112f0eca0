; What all of VOXEL shares: the world, the player and the state of play.
;
; y is up. At a yaw of 0 the player faces -z, with +x to the right. Numbers are fixed-point: Q16 has
; 16 bits of fraction, and each constant named *_BITS gives such a count.
%ifndef VOXEL_INC
%define VOXEL_INC

%include "platform.inc"

; random.asm
public random_state, random_below

; arguments.asm
public read_arguments, named_file, named_seed, seed_is_named

; game/
public game, game_init, game_key, play_key, ask_to_save, ask_to_quit
public game_tick
public world, stale_layers, block_index, get_block, set_block, init_world, world_replaced
public aim, place_block, remove_block, eye_position
public choose_aimed_block, choose_next_block, choose_previous_block
public history_clear, history_begin, history_commit, history_undo, history_redo
public sine_and_cosine, heading_get
public player_spawn, player_tick, player_turn, player_lift_clear, body_blocked
public landscape_generate, splash_build
public notice, notice_show, notice_age, notice_remove

; storage/
public world_open, world_save, world_restore, world_rescue, can_keep
public note_changes, note_new_world
public append_world_name, spare_name, find_spare_name, take_spare_name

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
BLOCK_WATER         equ 8                   ; the player wades through it
BLOCK_GLASS         equ 9                   ; sight and light pass through it
BLOCK_LAMP          equ 10
PLACEABLE_BLOCKS    equ 10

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
    .axis:          resd 1                  ; the axis that it is perpendicular to
    .side:          resd 1                  ; +1 or -1: which way it faces along that axis
endstruc

; All that the picture depends on, except the blocks themselves. A frame is drawn when it changes.
struc Game
    .eye:           resb Vector_size
    .yaw:           resd 1                  ; to the right, 0 up to 360 degrees
    .pitch:         resd 1                  ; upward, within 90 degrees
    .seed:          resd 1                  ; of the last landscape
    .block:         resb 1                  ; what Q places
    .flying:        resb 1                  ; the last field that a world's file keeps
    .grounded:      resb 1                  ; 1 while standing on something
    .mode:          resb 1                  ; MODE_*
    .rise:          resd 1                  ; upward speed, Q16 blocks a tick
    .revision:      resd 1                  ; counts changes to the blocks
    .notices:       resb 1                  ; counts changes to the notice
    .splash:        resb 1                  ; SPLASH_*
    .built:         resb 1                  ; 1 if a new world would replace the player's work
    .unsaved:       resb 1                  ; 1 if quitting would lose some
    .overwrites:    resb 1                  ; 1 if saving again would overwrite another program's
endstruc

KEPT_GAME_BYTES     equ Game.grounded - Game.eye

MODE_SPLASH         equ 0
MODE_PLAY           equ 1
MODE_HELP           equ 2
MODE_ASK_RESET      equ 3
MODE_ASK_LANDSCAPE  equ 4
MODE_ASK_QUIT       equ 5
MODE_ASK_RESTORE    equ 6
MODE_NOT_SAVED      equ 7
MODES               equ 8

; What the splash offers.
SPLASH_NEW          equ 0                   ; the lawn, or the island that it shows
SPLASH_SEEDED       equ 1                   ; the island of --seed
SPLASH_KEPT         equ 2                   ; the world in the file

NOTICE_BYTES        equ 128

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
