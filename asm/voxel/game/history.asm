; Undo and redo. A "step" is what one undo takes back: a block placed or removed, or a whole world
; replaced. It is kept as a Change for each block that differs.
%include "voxel/voxel.inc"

MAX_CHANGES         equ 2 * WORLD_BLOCKS    ; past this, the oldest steps are forgotten

; The change to one block. It is an exclusive or, so applying it a second time takes it back.
struc Change
    .index:         resw 1                  ; in `world`
    .flip:          resb 1                  ; the exclusive or of the block before and after
    .begins_step:   resb 1
endstruc

string no_undo_text, "Nothing to undo"
string no_redo_text, "Nothing to redo"
string no_room_text, "No room for that where you are standing"

; A ring buffer; the next three count changes, and do not wrap.
variable changes, MAX_CHANGES * Change_size
variable oldest_change, 4
variable next_change, 4                     ; those before it are done, and the rest undone
variable end_of_changes, 4
variable blocks_before, WORLD_BLOCKS

; Forget every step.
leaf history_clear
    mov     eax, [next_change]
    mov     [oldest_change], eax
    mov     [end_of_changes], eax
endproc

; Begin a step: copy the world, before its blocks are changed.
leaf history_begin
    mov     esi, world
    mov     edi, blocks_before
    mov     ecx, WORLD_BLOCKS / 8
    rep movsq
endproc

; End a step: record each block that differs from the copy. Steps that were undone are lost.
proc history_commit
    alias   index, rsi
    alias   begins, rdi
    mov     begins.d, 1
    xor     index.d, index.d
.eight:
    mov     rax, [world + index]
    cmp     rax, [blocks_before + index]
    jne     .block
    add     index.d, 8
    jmp     .more
.block:
    mov     dl, [world + index]
    xor     dl, [blocks_before + index]
    jz      .next
    call    add_change
    mov     [rax + Change.index], index.w
    mov     [rax + Change.flip], dl
    mov     [rax + Change.begins_step], begins.b
    xor     begins.d, begins.d
.next:
    inc     index.d
    test    index.d, 7
    jnz     .block
.more:
    cmp     index.d, WORLD_BLOCKS
    jb      .eight
endproc

; Find a change in the ring buffer.
; in:   eax = its number
; out:  rax = its Change *
leaf change_at
    changes_only rax
    and     eax, MAX_CHANGES - 1
    lea     eax, [changes + rax * Change_size]
endproc

; Make room for one more change, if need be by forgetting the oldest step.
; out:  rax = its Change *
proc add_change
    changes_only rax
    mov     eax, [next_change]
    sub     eax, [oldest_change]
    cmp     eax, MAX_CHANGES
    jb      .room
.forget:
    inc     dword [oldest_change]
    mov     eax, [oldest_change]
    call    change_at
    cmp     byte [rax + Change.begins_step], 0
    je      .forget
.room:
    inc     dword [next_change]
    mov     eax, [next_change]
    mov     [end_of_changes], eax
    dec     eax
    call    change_at
endproc

; Apply a change, or take it back.
; in:   eax = its number
; out:  rax = its Change *
proc apply_change
    changes_only rax, rcx, rdx
    call    change_at
    movzx   ecx, word [rax + Change.index]
    mov     dl, [rax + Change.flip]
    xor     [world + rcx], dl
    shr     ecx, 2 * WORLD_BITS
    mov     edx, 1
    shl     edx, cl
    or      [stale_layers], edx
    inc     dword [game + Game.revision]
endproc

; Undo the last step. There must be one.
proc step_back
.change:
    dec     dword [next_change]
    mov     eax, [next_change]
    call    apply_change
    cmp     byte [rax + Change.begins_step], 0
    je      .change
endproc

; Redo the first step that was undone. There must be one.
proc step_forward
.change:
    mov     eax, [next_change]
    call    apply_change
    inc     dword [next_change]
    mov     eax, [next_change]
    cmp     eax, [end_of_changes]
    je      .done
    call    change_at
    cmp     byte [rax + Change.begins_step], 0
    je      .change
.done:
endproc

; Undo a step, or say that there is none.
leaf history_undo
    mov     edi, no_undo_text
    mov     eax, [next_change]
    cmp     eax, [oldest_change]
    je      notice_show
    mov     edi, step_back
    mov     esi, step_forward
    tail_call take_step
endproc after_jump

; Redo a step, or say that there is none.
leaf history_redo
    mov     edi, no_redo_text
    mov     eax, [next_change]
    cmp     eax, [end_of_changes]
    je      notice_show
    mov     edi, step_forward
    mov     esi, step_back
    tail_call take_step
endproc after_jump

; Undo or redo a step, and lift the player out of any block that it brings. If there is no room
; above, reverse it.
; in:   rdi = step_back or step_forward, rsi = the other one
proc take_step, rbx
    alias   take_back, rbx
    mov     take_back, rsi
    call    rdi
    call    player_lift_clear
    test    eax, eax
    jz      .no_room
    mov     byte [game + Game.built], 1
    tail_call note_changes
.no_room:
    call    take_back
    mov     edi, no_room_text
    tail_call notice_show
endproc after_jump
