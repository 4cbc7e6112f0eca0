; Reading and writing whole files. A failure is returned as -errno, which storage_error_append turns
; into words.
%include "platform/linux/parts.inc"
%include "platform/linux/files.inc"

SUFFIX_ROOM         equ 32                  ; for a suffix and a number after a path
MAX_LINKS           equ 40                  ; in a chain, as in the kernel
UNCHANGED           equ -1                  ; for fchown: keep the owner
NEW_FILE_MODE       equ 0o666
PRIVATE_MODE        equ 0o600

string temporary_suffix, ".tmp"

variable file_contents, 8                   ; the address of the bytes that are to be written
variable file_length, 4
variable file_sibling, PATH_MAX + SUFFIX_ROOM   ; the name that file_name_beside made last
variable real_path, PATH_MAX * 2
variable link_text, PATH_MAX
variable original, Stat_size                ; of the file being replaced; mode 0 if it is new

; Read a file, or as much of it as fits.
; in:   rdi = path, rsi = buffer, edx = its size
; out:  rax = bytes read, or -errno
leaf file_read_waiting
    mov     ecx, O_RDONLY | O_NOCTTY
    tail_call open_and_read
endproc after_jump

; Read a file without blocking, even if it is a pipe or a terminal.
; in:   rdi = path, rsi = buffer, edx = its size
; out:  rax = bytes read, or -errno
leaf file_peek
    mov     ecx, O_RDONLY | O_NOCTTY | O_NONBLOCK
    tail_call open_and_read
endproc after_jump

; Open a file, read it until it ends or the buffer is full, and close it.
; in:   rdi = path, rsi = buffer, edx = its size, ecx = flags for open
; out:  rax = bytes read, or -errno
leaf open_and_read
    alias   buffer, r8
    alias   room, r9
    mov     buffer, rsi
    mov     room.d, edx
    mov     esi, ecx
    mov     eax, SYS_OPEN
    syscall
    test    eax, eax
    js      .done
    mov     edi, eax
    mov     rsi, buffer
    mov     edx, room.d
.read:
    mov     eax, SYS_READ
    syscall
    test    eax, eax
    js      .close
    jz      .whole
    add     rsi, rax
    sub     edx, eax
    jnz     .read
.whole:
    mov     eax, room.d
    sub     eax, edx
.close:
    mov     rdx, rax
    mov     eax, SYS_CLOSE
    syscall
    mov     rax, rdx
.done:
endproc

; Delete a file.
; in:   rdi = path
; out:  rax = 0, or -errno
leaf file_remove
    changes_only rax, rcx, r11
    mov     eax, SYS_UNLINK
    syscall
endproc

; Replace a file's contents atomically: write a temporary file, and rename it over the old one. The
; file keeps its permissions, and a symbolic link to it stays a link. After a failure the file is as
; it was, unless only sync_folder failed; then the new contents may not survive a power cut.
; in:   rdi = path, shorter than PATH_MAX; file_contents = what to put in it
; out:  eax = 0, or -errno
proc file_store
    call    follow_links
    test    eax, eax
    js      .done
    mov     edi, real_path
    mov     esi, O_WRONLY                   ; a rename alone would ignore a read-only file
    call    note_original
    test    eax, eax
    js      .done

    mov     edi, real_path
    mov     esi, temporary_suffix
    call    write_sibling
    test    eax, eax
    js      .done
    mov     edi, file_sibling
    mov     esi, real_path
    mov     eax, SYS_RENAME
    syscall
    call    discard_if_failed
    tail_call sync_folder
.done:
endproc

; Write a new file beside another, with the same permissions. It gets the first free name of
; PATH+SUFFIX, PATH+SUFFIX+2 and so on, and that name is left in file_sibling.
; in:   rdi = path, shorter than PATH_MAX, rsi = suffix; file_contents = what to put in it
; out:  eax = 0, or -errno
proc file_store_beside
    mov     r8, rsi
    mov     r10, rdi
    mov     esi, O_RDONLY
    call    note_original
    mov     rdi, r10
    mov     rsi, r8
    call    write_sibling
    tail_call sync_folder
endproc after_jump

; Put in file_sibling one of the names that file_store_beside tries.
; in:   rdi = path, rsi = suffix, edx = which, from 1
; out:  rdi = file_sibling
proc file_name_beside
    keeps   r9, r10, r11
    mov     r8, rsi
    mov     rsi, rdi
    mov     edi, file_sibling
    call    string_append
    mov     rsi, r8
    call    string_append
    cmp     edx, 1
    je      .done
    mov     eax, edx
    call    int_to_ascii
    mov     byte [rdi], 0
.done:
    mov     edi, file_sibling
endproc

; Follow symbolic links from a path, and put the last path in real_path. That file need not exist.
; in:   rdi = path
; out:  eax = 0, or -errno
proc follow_links, rbx
    mov     rsi, rdi
    mov     edi, real_path
    mov     ebx, MAX_LINKS
.follow:
    call    string_append
    mov     eax, -ENAMETOOLONG
    cmp     edi, real_path + PATH_MAX
    jae     .done
    mov     r8d, edi
    mov     edi, real_path
    mov     esi, link_text
    mov     edx, PATH_MAX - 1
    mov     eax, SYS_READLINK
    syscall
    test    eax, eax
    js      .arrived
    mov     byte [rsi + rax], 0
    cmp     byte [rsi], '/'
    je      .next
    mov     edi, r8d                        ; a relative link starts from the link's folder
    call    find_last_name
.next:
    dec     ebx
    jnz     .follow
    mov     eax, -ELOOP
    return
.arrived:
    xor     eax, eax
.done:
endproc

; Find the last component of real_path.
; in:   edi = the address of real_path's zero byte
; out:  rdi = the byte after its last slash, or its start if it has none
leaf find_last_name
    changes_only rdi
.letter:
    cmp     edi, real_path
    je      .done
    dec     edi
    cmp     byte [rdi], '/'
    jne     .letter
    inc     edi
.done:
endproc

; Flush the folder that holds file_sibling, so that a new name in it survives a power cut. It does
; nothing if the step before failed. Not every folder can be opened or flushed, so only an I/O error
; counts as a failure.
; in:   eax = the result of the step before: 0, or -errno
; out:  eax = 0, or -errno
proc sync_folder
    test    eax, eax
    jnz     .done
    mov     edi, real_path
    mov     esi, file_sibling
    call    string_append
    call    find_last_name
    mov     word [rdi], '.'
    mov     edi, real_path
    mov     esi, O_RDONLY
    mov     eax, SYS_OPEN
    syscall
    test    eax, eax
    js      .fine
    mov     edi, eax
    mov     eax, SYS_FSYNC
    syscall
    mov     edx, eax
    mov     eax, SYS_CLOSE
    syscall
    mov     eax, edx
    cmp     eax, -EIO
    je      .done
.fine:
    xor     eax, eax
.done:
endproc

; Fill `original` with a file's owner and mode, if the file exists.
; in:   rdi = path, esi = the access that it must allow
; out:  eax = 0, or -errno
leaf note_original
    keeps   r8, r9, r10
    and     dword [original + Stat.mode], 0
    or      esi, O_NONBLOCK | O_NOCTTY
    mov     eax, SYS_OPEN
    syscall
    cmp     eax, -ENOENT
    je      .fine
    test    eax, eax
    js      .done
    mov     edi, eax
    mov     esi, original
    mov     eax, SYS_FSTAT
    syscall
    mov     eax, SYS_CLOSE
    syscall
    mov     ecx, [rsi + Stat.mode]
    and     ecx, FILE_TYPE_BITS
    mov     eax, -ENXIO                     ; never put a file in the place of a device
    cmp     ecx, REGULAR_FILE
    jne     .done
.fine:
    xor     eax, eax
.done:
endproc

; Create a file under the first free name of PATH+SUFFIX, PATH+SUFFIX+2 and so on, and write
; file_contents to it. `original` must be filled.
; in:   rdi = path, rsi = suffix
; out:  eax = 0, or -errno
proc write_sibling, rbx, rbp, r12
    alias   path, rbx
    alias   suffix, rbp
    alias   attempt, r12
    mov     path, rdi
    mov     suffix, rsi
    xor     attempt.d, attempt.d
.name:
    inc     attempt.d
    mov     rdi, path
    mov     rsi, suffix
    mov     edx, attempt.d
    call    file_name_beside
    mov     esi, O_WRONLY | O_CREAT | O_EXCL
    mov     edx, NEW_FILE_MODE
    cmp     dword [original + Stat.mode], 0
    je      .create
    mov     edx, PRIVATE_MODE               ; until fill_and_close gives it the original's mode
.create:
    mov     eax, SYS_OPEN
    syscall
    cmp     eax, -EEXIST
    je      .name
    test    eax, eax
    js      .done

    mov     edi, eax
    call    fill_and_close
    tail_call discard_if_failed
.done:
endproc

; Give a new file the original's owner and permissions, write file_contents, flush it to the disk
; and close it.
; in:   edi = descriptor
; out:  eax = 0, or -errno
proc fill_and_close
    cmp     dword [original + Stat.mode], 0
    je      .contents
    or      esi, UNCHANGED                  ; each of these three may be refused,
    mov     edx, [original + Stat.group]    ; which is no reason not to save
    mov     eax, SYS_FCHOWN
    syscall
    mov     esi, [original + Stat.owner]
    mov     eax, SYS_FCHOWN
    syscall
    mov     esi, [original + Stat.mode]
    and     esi, PERMISSION_BITS
    mov     eax, SYS_FCHMOD
    syscall

.contents:
    mov     rsi, [file_contents]
    mov     edx, [file_length]
.write:
    mov     eax, SYS_WRITE
    syscall
    test    eax, eax
    js      .close
    add     rsi, rax
    sub     edx, eax
    jnz     .write
    mov     eax, SYS_FSYNC
    syscall
.close:
    mov     edx, eax
    mov     eax, SYS_CLOSE
    syscall
    test    edx, edx
    cmovs   eax, edx
endproc

; Remove the file that file_sibling names, if the step before failed.
; in:   eax = 0, or -errno
; out:  eax = the same
proc discard_if_failed
    test    eax, eax
    jz      .done
    mov     edx, eax
    mov     edi, file_sibling
    call    file_remove
    mov     eax, edx
.done:
endproc
