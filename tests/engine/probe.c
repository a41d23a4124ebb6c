// Uses sockets as test runners and browsers do, for sandbox.rs.
//   probe connect ADDRESS   connects to a path, or to an abstract name after @
//   probe serve ADDRESS     listens there, or on loopback for "tcp", and talks to itself
//   probe datagrams         sends to itself on loopback, by each call that takes an address
//   probe parent PID        prints the id of a process's parent
//   probe environment PID   prints its environment
//   probe truncate FILE     empties a file without opening it
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#define MUST(holds) ((holds) ? (void)0 : (perror(#holds), exit(1)))

static union { struct sockaddr any; struct sockaddr_un local; struct sockaddr_in ip; } address;
static socklen_t length;

static int socket_for(const char *name, int type) {
  if (strcmp(name, "tcp") == 0) {
    address.ip = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    length = sizeof address.ip;
  } else {
    address.local.sun_family = AF_UNIX;
    strncpy(address.local.sun_path, name, sizeof address.local.sun_path - 1);
    if (name[0] == '@') address.local.sun_path[0] = 0;
    length = offsetof(struct sockaddr_un, sun_path) + strlen(name);
  }
  return socket(address.any.sa_family, type, 0);
}

static int bound(const char *name, int type) {
  int own = socket_for(name, type);
  MUST(bind(own, &address.any, length) == 0 && getsockname(own, &address.any, &length) == 0);
  return own;
}

// Passes standard output along, from a second thread.
static void *pass_output(void *client) {
  char control[CMSG_SPACE(sizeof(int))] = {0};
  struct iovec data = {"x", 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  *CMSG_FIRSTHDR(&message) = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  *(int *)CMSG_DATA(CMSG_FIRSTHDR(&message)) = dup(1);
  MUST(sendmsg(*(int *)client, &message, 0) == 1);
  return NULL;
}

static void serve(const char *name) {
  int server = bound(name, SOCK_STREAM), client = socket(address.any.sa_family, SOCK_STREAM, 0), output = 1;
  MUST(listen(server, 1) == 0 && connect(client, &address.any, length) == 0);
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, pass_output, &client) == 0 && pthread_join(thread, NULL) == 0);
  char byte, control[CMSG_SPACE(sizeof(int))];
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  MUST(recvmsg(accept(server, NULL, NULL), &message, 0) == 1);
  if (address.any.sa_family == AF_UNIX) output = *(int *)CMSG_DATA(CMSG_FIRSTHDR(&message));
  MUST(write(output, "served\n", 7) == 7);
}

static void datagrams(void) {
  int server = bound("tcp", SOCK_DGRAM), client = socket(AF_INET, SOCK_DGRAM, 0);
  struct iovec parts[] = {{"e", 1}, {"n", 1}, {"t", 1}};
  struct msghdr message = {.msg_name = &address, .msg_namelen = length, .msg_iov = parts, .msg_iovlen = 2};
  MUST(sendto(client, "s", 1, 0, &address.any, length) == 1);
#ifdef __APPLE__
  MUST(sendmsg(client, &message, 0) == 2);
#else
  struct mmsghdr many = {message, 0};
  MUST(sendmmsg(client, &many, 1, 0) == 1 && many.msg_len == 2);
#endif
  message.msg_iov = parts + 2, message.msg_iovlen = 1;
  MUST(sendmsg(client, &message, 0) == 1);
  char text[8] = {0};
  for (int count = 0; count < 3; count++) MUST(read(server, text + strlen(text), 2) > 0);
  puts(text);
}

static char bytes[1 << 20];

#ifdef __APPLE__
static int parent_of(int process) {
  struct kinfo_proc found;
  size_t size = sizeof found;
  MUST(sysctl((int[]){CTL_KERN, KERN_PROC, KERN_PROC_PID, process}, 4, &found, &size, NULL, 0) == 0);
  return found.kp_eproc.e_ppid;
}

static size_t read_environment(int process) {
  size_t size = sizeof bytes / 4;
  MUST(sysctl((int[]){CTL_KERN, KERN_PROCARGS2, process}, 3, bytes, &size, NULL, 0) == 0);
  return size;
}
#else
static size_t read_about(int process, const char *name) {
  snprintf(bytes, sizeof bytes, "/proc/%d/%s", process, name);
  FILE *file = fopen(bytes, "r");
  MUST(file != NULL);
  return fread(bytes, 1, sizeof bytes - 1, file);
}

static int parent_of(int process) {
  read_about(process, "status");
  return atoi(strstr(bytes, "PPid:") + 5);
}

static size_t read_environment(int process) { return read_about(process, "environ"); }
#endif

int main(int count, char **words) {
  if (count == 2) {
    datagrams();
  } else if (strcmp(words[1], "serve") == 0) {
    serve(words[2]);
  } else if (strcmp(words[1], "parent") == 0) {
    printf("%d\n", parent_of(atoi(words[2])));
  } else if (strcmp(words[1], "environment") == 0) {
    fwrite(bytes, 1, read_environment(atoi(words[2])), stdout);
  } else if (strcmp(words[1], "truncate") == 0) {
    MUST(truncate(words[2], 0) == 0);
  } else {
    int client = socket_for(words[2], SOCK_STREAM);
    MUST(connect(client, &address.any, length) == 0);
  }
}
