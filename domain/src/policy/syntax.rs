//! How programs take their options: just enough to tell options, values and operands apart.

/// Whether `name` is one of the names, separated by spaces, in `list`.
pub fn listed(list: &str, name: &str) -> bool {
    !name.is_empty() && list.split(' ').any(|entry| entry == name)
}

#[derive(Clone, Copy, Default)]
pub struct Syntax {
    /// The options that take a value.
    pub valued: &'static str,
    /// Groups of equivalent options, each starting with its canonical name.
    pub synonyms: &'static [&'static str],
    /// Whether the first operands name a subcommand.
    pub has_subcommands: bool,
    /// Whether `-name` is one option rather than four.
    pub has_word_options: bool,
    /// Whether a long option may be abbreviated.
    pub abbreviates: bool,
    /// Whether the case of its arguments is ignored.
    pub ignores_case: bool,
}

pub const DOCKER: &str = "-H --host --context --config --log-level -f --file -p --project-name \
    --profile --env-file --project-directory";
pub const KUBECTL: &str = "-n --namespace --context --kubeconfig --cluster --user -s --server \
    --as -c --container -f --filename -l --selector -o --output";
const CURL: &str = "-A -b -c -C -d -D -e -E -F -H -K -m -o -r -T -u -U -w -x -X -y -Y -z --cacert \
    --cert --config --connect-timeout --connect-to --cookie --cookie-jar --data --data-binary \
    --data-raw --data-urlencode --dump-header --form --header --json --key --max-redirs --max-time \
    --noproxy --output --proxy --range --referer --request --resolve --retry --retry-delay \
    --retry-max-time --unix-socket --upload-file --url --user --user-agent --write-out";
const GREP: &str = "-A -B -C -d -D -e -f -m --after-context --before-context --context --regexp \
    --file --max-count --include --exclude --exclude-dir";
const RIPGREP: &str = "-A -B -C -d -e -E -f -g -j -m -M -r -t -T --after-context --before-context \
    --color --colors --context --encoding --file --glob --iglob --ignore-file --max-columns \
    --max-count --max-depth --max-filesize --pre --pre-glob --regexp --replace --sort --sortr \
    --threads --type --type-add --type-not";

impl Syntax {
    pub fn valued(valued: &'static str) -> Self {
        Self { valued, ..Self::default() }
    }

    pub fn of(program: &str) -> Self {
        let tool =
            |valued, synonyms| Self { synonyms, has_subcommands: true, ..Self::valued(valued) };
        let gnu = |valued, synonyms| Self { synonyms, abbreviates: true, ..Self::valued(valued) };
        let words = Self { has_word_options: true, ..Self::default() };
        match program {
            "rm" => gnu("", &["--recursive -r -R", "--force -f"]),
            "chmod" | "chown" | "chgrp" => gnu("--reference", &["--recursive -R"]),
            "cp" | "mv" => gnu("-t --target-directory -S --suffix", &["--target-directory -t"]),
            "sed" => gnu(
                "-e --expression -f --file -l",
                &["--in-place -i", "-e --expression", "-f --file"],
            ),
            "git" => Self {
                abbreviates: true,
                ..tool(
                    "-C -c --git-dir --work-tree --namespace --config-env -m --message -e \
                     --exclude -o --push-option",
                    &["--force -f --force-with-lease", "--delete -d"],
                )
            },
            "gh" | "glab" => tool(
                "-R --repo -X --method -f --raw-field -F --field -H --header -q --jq --input",
                &["--method -X", "--field -f -F --raw-field --input"],
            ),
            "docker" | "podman" | "docker-compose" => tool(DOCKER, &["--volumes -v"]),
            "kubectl" | "helm" => tool(KUBECTL, &["--namespace -n"]),
            "npm" | "pnpm" | "yarn" | "bun" => {
                tool("--prefix -C --dir --cwd --filter -F --workspace", &["--global -g"])
            }
            "cargo" => tool("-C -Z --config --manifest-path -p --package", &["--package -p"]),
            "annals" | "aws" | "az" | "claude" | "codex" | "gemini" | "launchctl" | "dotnet"
            | "firebase" | "fly" | "flyctl" | "gcloud" | "gem" | "go" | "gsutil" | "hatch"
            | "netlify" | "pip" | "poetry" | "prisma" | "pulumi" | "systemctl" | "twine" | "uv"
            | "vercel" | "wrangler" => tool("", &[]),
            "terraform" | "tofu" => Self { has_subcommands: true, ..words },
            "find" => words,
            "curl" => Self { synonyms: &["--request -X", "--data -d"], ..Self::valued(CURL) },
            "wget" => {
                Self::valued("-O -o -P -t -T -e -i -U --header --post-data --timeout --tries")
            }
            "nc" | "ncat" | "netcat" => Self::valued("-w -i -q -p -e -c -x"),
            "grep" | "egrep" | "fgrep" => Self { synonyms: &["-e --regexp"], ..Self::valued(GREP) },
            "rg" => Self { synonyms: &["-e --regexp"], ..Self::valued(RIPGREP) },
            "head" | "tail" => Self::valued("-n -c -s --lines --bytes --pid"),
            "xxd" => Self::valued("-c -g -l -s"),
            "od" => Self::valued("-A -j -N -t -w"),
            "hexdump" => Self::valued("-e -n -s"),
            "crontab" => Self::valued("-u"),
            "nl" => Self::valued("-b -d -f -h -i -l -n -s -v -w"),
            "base64" => Self::valued("-w --wrap -o"),
            "touch" => Self::valued("-d -r -t --date --reference"),
            "truncate" => Self::valued("-s -r --size --reference"),
            "awk" | "gawk" => Self::valued("-F -v -f"),
            "sort" => Self::valued("-k -t -o -S -T"),
            "cut" => Self::valued("-b -c -d -f"),
            "diff" => Self::valued("-U -C -x -X -I --exclude --label"),
            "get-content" | "set-content" | "add-content" | "out-file" | "invoke-webrequest"
            | "invoke-restmethod" | "iwr" | "irm" => Self {
                ignores_case: true,
                valued: "-totalcount -head -tail -first -last -encoding -value -inputobject -method \
                    -body -headers -contenttype -outfile -timeoutsec -erroraction -proxy",
                ..words
            },
            "remove-item" | "ri" | "del" | "erase" | "rd" | "rmdir" => Self {
                ignores_case: true,
                synonyms: &["-recurse -r -re -rec -recu -recur -recurs"],
                ..words
            },
            _ => Self::default(),
        }
    }

    /// The name by which rules know `option`.
    pub fn canonical(&self, option: &str) -> Option<&'static str> {
        let is_short_for = |name: &str| self.shortens(option, name);
        let group = self.synonyms.iter().find(|group| group.split(' ').any(is_short_for))?;
        group.split(' ').next()
    }

    /// Whether `given` is `name`, or an abbreviation that the program takes for it.
    pub fn shortens(&self, given: &str, name: &str) -> bool {
        given == name
            || self.abbreviates
                && given.len() > 2
                && given.starts_with("--")
                && name.starts_with(given)
    }
}
