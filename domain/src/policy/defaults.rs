//! The built-in lists.

use std::sync::LazyLock;

use super::{
    Rule, Verdict,
    exemptions::Exemption::{self, *},
    rule::Reach,
    shell::Word,
};

/// The reason, the exemption, and the rules. Rules are separated by commas, and `a|b` expands to
/// one rule for each.
type Group = (&'static str, Exemption, &'static str);

const DENY: &[Group] = &[
    ("runs a command as root", None, "sudo|sudoedit|doas|pkexec|run0"),
    ("turns the machine off", None, "shutdown|stop-computer"),
];

const ASK: &[Group] = &[
    // Files and disks
    ("deletes whole folders", None, "rm -r|-rf"),
    ("deletes whole folders", DryRun, "remove-item|ri|del|erase|rd|rmdir -recurse"),
    ("deletes whole folders", None, "del|erase|rd|rmdir /s, rimraf"),
    ("deletes whatever it finds", None, "find -delete"),
    (
        "deletes files at the destination",
        DryRunOrN,
        "rsync --delete|--delete-after|--delete-before",
    ),
    ("destroys a file's content", None, "shred"),
    ("can overwrite a disk", None, "dd|mkfs|mke2fs|fdisk|sfdisk|parted|wipefs|format-volume"),
    ("can overwrite a disk", None, "diskutil erase*"),
    ("lets anyone change the files", None, "chmod 777|0777|a+rwx|o+w"),
    ("changes the owner of whole folders", None, "chown -R"),
    // The machine
    ("stops or restarts the machine", None, "reboot|halt|poweroff|restart-computer"),
    ("stops or restarts the machine", None, "systemctl reboot|halt|poweroff"),
    ("stops a service", None, "systemctl stop|disable|mask|kill|restart"),
    ("stops a service", None, "service stop|restart, launchctl unload|bootout|remove"),
    ("sets a program to run later", None, "systemctl enable|link, launchctl load|bootstrap|submit"),
    ("sets a program to run later", None, "systemd-run, schtasks /create, git maintenance start"),
    ("sets a program to run later", Listing, "at|batch"),
    ("replaces all scheduled jobs", Listing, "crontab"),
    ("acts as another user", None, "su|runuser|runas|gosu|su-exec"),
    ("ends every process of that name", None, "killall|pkill"),
    ("deletes all scheduled jobs", None, "crontab -r"),
    ("changes the firewall", None, "iptables|nft|ufw"),
    // Git
    ("deletes untracked files", DryRunOrN, "git clean"),
    (
        "discards uncommitted work",
        None,
        "git reset --hard, git checkout .|:/|--force, git switch --force",
    ),
    ("discards uncommitted work", None, "git worktree remove --force, git rm -r --force"),
    ("discards uncommitted work", IndexOnly, "git restore .|:/"),
    ("discards uncommitted work in whole folders", SingleFiles, "git restore"),
    ("discards uncommitted work in whole folders", BranchOrFiles, "git checkout"),
    ("deletes a branch that is not merged", None, "git branch -D"),
    ("discards stashed work", None, "git stash drop|clear"),
    ("rewrites history", None, "git filter-branch|filter-repo"),
    ("removes the means to undo", None, "git reflog expire|delete, git gc --prune=now"),
    ("changes where commits go", None, "git remote set-url"),
    ("sets up git's hooks or settings", None, "git clone -c|--config|--template"),
    ("sets up git's hooks or settings", None, "git init --template, pre-commit|lefthook install"),
    // Containers and databases
    ("deletes containers' data", None, "docker|podman * prune, docker|podman volume rm"),
    ("deletes containers' data", None, "docker compose down -v, docker-compose down -v"),
    ("deletes containers' data", None, "docker|podman rm -v, docker|podman container rm -v"),
    ("deletes containers' data", None, "docker compose rm -v, docker-compose rm -v"),
    ("removes what may be in use", None, "docker|podman rm|rmi -f|--force"),
    ("removes what may be in use", None, "docker|podman container|image rm -f|--force"),
    ("kills a container", None, "docker|podman kill, docker|podman container|compose kill"),
    ("gives a container the whole machine", None, "docker|podman --privileged"),
    (
        "deletes a database",
        None,
        "dropdb, prisma migrate reset, redis-cli flushall|FLUSHALL|flushdb|FLUSHDB",
    ),
    // An agent should not loosen its own rules, or edit its own record.
    ("changes these rules", None, "annals policy add|remove|reset"),
    ("changes what agents may do", None, "annals settings set|unset"),
    ("changes what agents may do", None, "annals budget add|remove, annals setup"),
    ("changes who can read the record", None, "annals service token create"),
    ("changes what agents may do", None, "annals agents answer|trust|set|reset|remove"),
    ("changes what agents may do", None, "claude|codex|gemini mcp add*, claude config set|add"),
    ("changes the record", None, "annals forget|redact, annals db restore"),
];

/// Asked about, and in need of the network.
const ASK_NETWORK: &[Group] = &[
    ("reaches another machine", LocalUrls, "curl|wget|invoke-webrequest|invoke-restmethod|iwr|irm"),
    ("reaches another machine", LocalHost, "nc|ncat|netcat|telnet|http|https|xh"),
    ("reaches another machine", None, "ssh|scp|sftp|ftp|socat|ssh-copy-id|rclone"),
    ("reaches another machine", None, "autossh|mosh|lftp|sshfs|ansible|ansible-playbook"),
    ("reaches another machine", LocalFiles, "rsync"),
    ("opens this machine to others", None, "ngrok, cloudflared tunnel"),
    ("changes a repository", None, "gh repo create|delete|edit|rename|archive|fork"),
    ("prints a credential", None, "gh auth token"),
    ("deploys", DryRun, "vercel|netlify|fly|flyctl|firebase|wrangler|cdk deploy, vercel --prod"),
    ("changes a cluster", DryRun, "kubectl apply|create|delete|drain|edit|patch|replace|scale|set"),
    ("changes a cluster", DryRun, "kubectl rollout restart|undo"),
    ("changes a cluster", DryRun, "helm install|upgrade|uninstall|delete|rollback"),
    ("changes infrastructure", None, "terraform|tofu apply|destroy, pulumi up|destroy"),
    ("changes cloud storage", DryRun, "aws s3 cp|mv|rm|rb|sync, gsutil cp|mv|rm|rsync"),
    ("deletes cloud resources", DryRun, "aws * delete-*|terminate-*"),
    ("deletes cloud resources", None, "gcloud|az * delete, gcloud|az * * delete"),
];

/// Asked about, whatever rule a project has stored.
const ASK_PUBLISHING: &[Group] = &[
    ("publishes commits", DryRunOrN, "git push"),
    ("overwrites a remote's history", DryRunOrN, "git push --force|--mirror"),
    ("deletes a remote branch", DryRunOrN, "git push --delete"),
    ("changes a pull request", None, "gh pr create|merge|close|reopen|edit|comment|review|ready"),
    ("changes a merge request", None, "glab mr create|merge|close"),
    ("changes an issue", None, "gh issue create|close|reopen|edit|comment|delete|transfer"),
    ("changes a release", None, "gh release create|edit|upload|delete*"),
    ("changes something on GitHub", None, "gh gist create, gh secret set|delete, gh workflow run"),
    ("changes something on GitHub", ReadRequest, "gh api"),
    ("publishes a package", DryRun, "npm|pnpm|yarn|bun|cargo|poetry|uv|hatch|flit publish"),
    ("publishes a package", DryRun, "yarn npm publish, twine|pip upload, gem push, mvn deploy"),
    ("publishes a package", None, "dotnet nuget push"),
    ("withdraws a package", DryRun, "npm unpublish|deprecate, cargo|gem yank"),
    ("publishes an image", None, "docker|podman push|--push, docker image|compose push"),
];

/// Sorted by program.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let mut rules = Vec::new();
    for (verdict, reach, groups) in [
        (Verdict::Deny, Reach::Local, DENY),
        (Verdict::Ask, Reach::Local, ASK),
        (Verdict::Ask, Reach::Network, ASK_NETWORK),
        (Verdict::Ask, Reach::Public, ASK_PUBLISHING),
    ] {
        for &(why, unless, patterns) in groups {
            for words in patterns.split(", ").flat_map(alternatives) {
                let text = words.join(" ");
                let words = words.into_iter().map(Word::literal).collect();
                rules.extend(Rule::of_words(verdict, &text, words).map(|mut rule| {
                    (rule.why, rule.unless, rule.reach) = (Some(why), unless, reach);
                    rule
                }));
            }
        }
    }
    rules.sort_by(|a, b| a.program().cmp(b.program()));
    rules
});

fn alternatives(pattern: &str) -> Vec<Vec<&str>> {
    pattern.split(' ').fold(vec![Vec::new()], |starts, choices| {
        let longer = starts.iter().flat_map(|start| {
            choices.split('|').map(move |choice| [start.as_slice(), &[choice]].concat())
        });
        longer.collect()
    })
}

pub fn all() -> &'static [Rule] {
    &RULES
}

pub fn of(program: &str) -> &'static [Rule] {
    let rest = &RULES[RULES.partition_point(|rule| rule.program() < program)..];
    &rest[..rest.partition_point(|rule| rule.program() == program)]
}

impl Rule {
    /// The built-in rule that names the same commands.
    pub fn built_in(&self) -> Option<&'static Self> {
        of(self.program()).iter().find(|rule| rule.is_like(self))
    }
}
