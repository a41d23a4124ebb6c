//! The builds of PostgreSQL that Annals will download, from theseus-rs/postgresql-binaries.
//!
//! A release must end in `.1` or later. The `.0` ones need libraries that a machine may lack.

/// The version that a new database gets if none is installed.
pub(super) const DEFAULT_MAJOR: u32 = 17;

pub(super) struct Release {
    pub(super) major: u32,
    pub(super) version: &'static str,
    /// The SHA-256 of the `.tar.gz` for each of [`TARGETS`].
    checksums: [&'static str; TARGETS.len()],
}

const TARGETS: [&str; 6] = [
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "aarch64-unknown-linux-gnu",
    "x86_64-unknown-linux-gnu",
    "aarch64-unknown-linux-musl",
    "x86_64-unknown-linux-musl",
];

/// One for each major version, since data opens only with the one that wrote it.
static RELEASES: [Release; 4] = [
    Release {
        major: 15,
        version: "15.19.1",
        checksums: [
            "02214be6486ec1be214eae66664f384be218b0893d29a9c151408afe5646a8ab",
            "4e8149811d40eb09fdbcef532d1fea177b2b267132a188450af0139969bc96f0",
            "d38b8cfd65e02fd6f08b2368b2d607c70d0d0527b1ca12baeee780cc2a947b07",
            "f34ebfdbff9029f47011709fe8ef68d4a65ea5caadfd065e68a1161e2a021565",
            "6948dd84286157fbee74c6b4c6980a52a6716ab0461403d4735d96f094fb86ec",
            "b0844ce1e1a6ad00222d586a5c3e8ba22fce8c32d6319f5948f7aaa67a1a08ff",
        ],
    },
    Release {
        major: 16,
        version: "16.15.1",
        checksums: [
            "0a70b8a3bbb991b5671dc7678ba9a8cf1a389f2fc595ac4834fb1e29e757b89e",
            "1b10aa67f9c111dd288f96d800c995dc424ab1e474fb8dd60ea6d05edb055f4c",
            "0a6fdf1639ac702fc8a97cd9e4ffeeea6281cf5c9f614beec3e4687525556bd8",
            "0c42e7c05f0cb596b82ac07990c96fc261ec2e8106055d557c76442d712dbf74",
            "1d417dd2985bbdf24bde03be6868373c86b2792595ec463e060c3296c88608c4",
            "48d00d5ba39e2ef757db9dbaad53f3e87f05636d4ee345fa68bdf618e28778e4",
        ],
    },
    Release {
        major: 17,
        version: "17.11.1",
        checksums: [
            "f4b2ff0587d80b6f22bf09ec2d133a3c2949b6423318d3fed0f4ddddddf2f004",
            "edb44b25cf8bffec60fa300fbe100fa4238bf2cab4f4bd98d4b7255c61780df3",
            "edaab3230a014680ebedd836824962628f66ceabd94c36ba3f953bf9e04dc166",
            "aa8e2e97574bd789119ac01f1dddcd7a038c84e5c308d7b753018618258f0fbd",
            "1791b7126eafafa519996fcca88f5c4066e659879d73fe7bcceacb994de02776",
            "f554c6a5d232da640ba256ea1a26b8f7dd38621295998268aad3be79e7a60fd0",
        ],
    },
    Release {
        major: 18,
        version: "18.6.1",
        checksums: [
            "89e91cc80650a43d22c018b95ca356a0c9e15838a1182fed2880bfb5d7d9c9a6",
            "4229812543e19c91864ebdf5d8f78883c5816d51d4cc5d065298260c1f64d37e",
            "1ab47fa2f06ff70454309ad02e5d89c46488300d43977231481fd6b160b9d556",
            "e84b02dd8d0ce5879fb697330a789231c8b8f8d958dae3ad4d90fecc710b1315",
            "d33d7d3249d7cf7ae72f35aaa20e46d30bdc1c17f4d102b2b3a39d618848ea8b",
            "80287b4596d427cf8456eb946c44b1607b3d2f0a0ad48ffe26dde0068bee5ff3",
        ],
    },
];

impl Release {
    pub(super) fn of(major: u32) -> Option<&'static Self> {
        RELEASES.iter().find(|release| release.major == major)
    }

    pub(super) fn checksum(&self, target: &str) -> Option<&'static str> {
        TARGETS.iter().position(|it| *it == target).map(|index| self.checksums[index])
    }
}
