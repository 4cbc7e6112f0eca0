; The bottom border during play: a notice or the boss's health, the keys held, and the weapon.
%include "raycaster/render/render.inc"

BOSS_BAR_CELLS      equ 20

; All that the status shows. It fits a quadword, so that one comparison finds any change.
struc Status
    .notice:        resb 1
    .boss_cells:    resb 1
    .key_colours:   resb 1
    .weapon:        resb 1
    .has_shotgun:   resb 1
    .shells:        resb 1
                    resb 2
endstruc

variable status_shown, Status_size

table notices                               ; from NOTICE_FIND_ALL on
    db      " Find every key. Leave nothing alive. ", 0
    db      " Find the exit, and press E. ", 0
    db      " The exit is sealed while the boss lives. ", 0
    db      " A secret! ", 0
    db      " Needs the gold key. ", 0, " Needs the red key. ", 0, " Needs the blue key. ", 0
    db      " The gold key. ", 0, " The red key. ", 0, " The blue key. ", 0
    db      " Health. ", 0, " Shells. ", 0, " A shotgun! F swaps weapons. ", 0
endtable
table key_badges
    db      " GOLD ", 0, " RED ", 0, " BLUE ", 0
endtable
table weapon_badges
    db      " PISTOL  shells:", 0, " SHOTGUN shells:", 0
endtable
string boss_label, " BOSS "

; Pick a string from a list.
; in:   rdi = strings one after another, esi = which, from 0
; out:  rdx = that string
leaf nth_string
    changes_only rax, rcx, rdx, rsi, rdi
    xor     eax, eax
.string:
    mov     rdx, rdi
    or      ecx, -1
    repne scasb
    dec     esi
    jns     .string
endproc

; Draw the bottom border with its notice and badges.
; in:   edi = 0 to draw it only if it has changed, else always
proc status_draw, Status_size
    mov     r8d, edi
    mov     qword [rsp], 0
    cmp     byte [notice_timer], 0
    je      .figures
    mov     al, [notice]
    mov     [rsp + Status.notice], al
.figures:
    call    boss_bar_cells
    mov     [rsp + Status.boss_cells], al
    mov     al, [key_colours]
    mov     ah, [weapon]
    mov     [rsp + Status.key_colours], ax
    mov     al, [has_shotgun]
    mov     ah, [shells]
    mov     [rsp + Status.has_shotgun], ax
    mov     rax, [rsp]
    xor     [status_shown], rax
    or      r8, [status_shown]
    mov     [status_shown], rax
    jz      .done

    mov     edi, 1
    mov     edx, __?utf32?__("─")
    mov     ecx, BORDER_STYLE
    mov     r8d, [view_columns]
    call    status_repeat
    call    badges_draw
    call    notice_draw
.done:
endproc

; Measure the boss's health bar.
; out:  eax = the health of the first boss that is awake, in cells of its bar; 0 if none is
leaf boss_bar_cells
    changes_only rax, rcx, rdx
    xor     eax, eax
    cmp     [bosses_alive], eax
    je      .done
    imul    ecx, [sprite_count], Sprite_size
.sprite:
    sub     ecx, Sprite_size
    js      .scale
    cmp     byte [sprites + rcx + Sprite.kind], BREED_BOSS
    jne     .sprite
    cmp     byte [sprites + rcx + Sprite.state], ENEMY_CHASING
    jne     .sprite
    movzx   eax, word [sprites + rcx + Sprite.health]
    jmp     .sprite
.scale:
    mov     ecx, BOSS_HEALTH / BOSS_BAR_CELLS
    lea     eax, [rax + rcx - 1]
    xor     edx, edx
    div     ecx
.done:
endproc

; Draw the badges for the weapon and the keys, from right to left.
proc badges_draw, rbx, rbp, weapon_badges.bytes
    alias   right, rbx                      ; the column after the next badge
    alias   lock_colour, rbp
    mov     right.d, [view_columns]
    cmp     byte [has_shotgun], 0
    je      .keys
    mov     edi, weapon_badges
    mov     esi, [weapon]
    call    nth_string
    mov     rsi, rdx
    mov     rdi, rsp
    call    string_append
    movzx   eax, byte [shells]
    mov     esi, 2
    call    int_to_padded
    mov     word [rdi], ' '
    mov     edi, right.d
    mov     rdx, rsp
    mov     ecx, STYLE(WHITE, PANEL)
    call    badge_draw
    mov     right.d, eax
.keys:
    mov     lock_colour.d, LOCKS - 1
.key:
    bt      [key_colours], lock_colour.d
    jnc     .next
    mov     edi, key_badges
    mov     esi, lock_colour.d
    call    nth_string
    imul    ecx, lock_colour.d, STYLE(0, KEY_TONES)
    add     ecx, STYLE(BLACK, KEY_INK(0))
    mov     edi, right.d
    call    badge_draw
    mov     right.d, eax
.next:
    dec     lock_colour.d
    jns     .key
endproc

; Draw a string that ends before a column, if it fits.
; in:   edi = that column, rdx = string of ASCII, ecx = STYLE
; out:  eax = where the next may end
proc badge_draw, rbx
    mov     ebx, edi
    mov     rdi, rdx
    call    string_length
    sub     ebx, eax
    jle     .done
    mov     edi, ebx
    call    status_put
.done:
    lea     eax, [rbx - 1]
endproc

; Draw the notice or, if there is none, the boss's health.
proc notice_draw
    movzx   esi, byte [status_shown + Status.notice]
    dec     esi
    js      .boss
    mov     edi, notices
    call    nth_string
    mov     edi, TITLE_COLUMN
    mov     esi, [view_rows]
    inc     esi
    mov     ecx, STYLE(YELLOW, PANEL)
    mov     r8d, [view_columns]
    sub     r8d, TITLE_COLUMN
    tail_call text_put_clipped

.boss:
    cmp     byte [status_shown + Status.boss_cells], 0
    je      .done
    mov     edi, TITLE_COLUMN
    mov     edx, boss_label
    mov     ecx, STYLE(PINK, PANEL)
    call    status_put
    mov     edi, eax
    mov     edx, __?utf32?__("■")
    mov     ecx, STYLE(PINK, PANEL)
    movzx   r8d, byte [status_shown + Status.boss_cells]
    mov     eax, [view_columns]
    sub     eax, edi
    cmp     r8d, eax
    cmovg   r8d, eax
    tail_call status_repeat
.done:
endproc

; Call text_put for the bottom border.
; in:   edi = column, rdx = string, ecx = STYLE
; out:  eax = the column after it
leaf status_put
    mov     esi, [view_rows]
    inc     esi
    tail_call text_put
endproc after_jump

; Call text_repeat for the bottom border.
; in:   edi = column, edx = code point, ecx = STYLE, r8d = count
leaf status_repeat
    mov     esi, [view_rows]
    inc     esi
    tail_call text_repeat
endproc after_jump
