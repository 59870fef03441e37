//! Connects to S3 and HTTP stores, and puts their failures in plain words.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{ClientOptions, RetryConfig};

use super::patience::Connector;
use super::profile::{Profile, variable};
use super::{Kind, Location};
use crate::runtime::Settings;
use crate::{Error, Result};

pub(super) const CONNECT_WAIT: Duration = Duration::from_secs(4);
pub(super) const CHANGED: &str = "it changed while it was being read";

/// No limit on the whole time of a transfer would be right. The [`Connector`] limits its silences.
fn client() -> ClientOptions {
    ClientOptions::new().with_allow_http(true).with_connect_timeout(CONNECT_WAIT).with_timeout_disabled()
}

/// For a connection that fails, and for a server that says it is busy.
fn retries() -> RetryConfig {
    RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(7), ..RetryConfig::default() }
}

pub(super) fn with_patience(builder: AmazonS3Builder) -> AmazonS3Builder {
    builder.with_client_options(client()).with_retry(retries()).with_http_connector(Connector(Kind::S3))
}

/// Opens `bucket/key`, configured as the AWS tools are: by variables first, then by the profile.
pub(super) fn s3(address: &str, settings: &Settings) -> Result<Location> {
    let (bucket, key) = address.split_once('/').unwrap_or((address, ""));
    if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(Error::Usage("an S3 URL reads s3://BUCKET/KEY; credentials go in the AWS_* variables".to_owned()));
    }
    let shown = format!("s3://{address}");
    let profile = Profile::load()?;
    let mut builder = with_patience(AmazonS3Builder::new().with_bucket_name(bucket));
    if let Some(region) = profile.region() {
        builder = builder.with_region(header_safe(region, "region")?);
    }
    let mut secrets = Vec::new();
    if let Some(endpoint) = profile.s3_endpoint()? {
        let url = url::Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::file(&shown, "the S3 endpoint must be a URL such as http://host:9000"))?;
        secrets.extend(url.password().map(str::to_owned));
        builder = builder.with_endpoint(url.as_str().trim_end_matches('/'));
    }
    let keys = |find: &dyn Fn(&str) -> Option<String>| {
        Some((find("AWS_ACCESS_KEY_ID")?, find("AWS_SECRET_ACCESS_KEY")?, find("AWS_SESSION_TOKEN")))
    };
    if settings.anonymous {
        builder = builder.with_skip_signature(true);
    } else if let Some((id, secret, token)) = keys(&variable).or_else(|| keys(&|k| profile.get(&k.to_lowercase()))) {
        secrets.push(secret.clone());
        builder = builder.with_access_key_id(header_safe(id, "access key")?).with_secret_access_key(secret);
        if let Some(token) = token {
            secrets.push(token.clone());
            builder = builder.with_token(header_safe(token, "session token")?);
        }
    } else if !settings.instance_credentials {
        let remedy = "no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or pass \
                      --anonymous for a public bucket or --instance-credentials on a cloud machine";
        return Err(Error::file(shown, remedy));
    }
    let store = builder.build().map_err(|cause| Error::file(&shown, cause))?;
    let path = Path::parse(key).map_err(|cause| Error::file(&shown, cause))?;
    secrets.retain(|secret| !secret.is_empty());
    Ok(Location { store: Arc::new(store), path, kind: Kind::S3, shown, secrets: secrets.into() })
}

/// `object_store` panics on a value that cannot stand in an HTTP header.
fn header_safe(value: String, what: &str) -> Result<String> {
    let value = value.trim();
    if value.chars().all(|c| c.is_ascii_graphic()) {
        return Ok(value.to_owned());
    }
    Err(Error::Refused(format!("the S3 {what} holds a space or a character outside ASCII")))
}

pub(super) fn http(text: &str) -> Result<Location> {
    let mut url = url::Url::parse(text).map_err(|cause| Error::Usage(format!("not a valid URL: {cause}")))?;
    let secrets = url.password().into_iter().chain(url.query()).filter(|s| !s.is_empty()).map(str::to_owned).collect();
    let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
    let path = Path::from_url_path(url.path()).map_err(|cause| Error::file(&shown, cause))?;
    url.set_path("");
    let builder = HttpBuilder::new().with_url(url).with_client_options(client()).with_retry(retries());
    let store =
        builder.with_http_connector(Connector(Kind::Http)).build().map_err(|cause| Error::file(&shown, cause))?;
    Ok(Location { store: Arc::new(store), path, kind: Kind::Http, shown, secrets })
}

/// A server's reply can quote keys and signatures, so only its error code is passed on. `None` if none replied.
pub(super) fn explain(error: &object_store::Error, root: &str) -> Option<String> {
    use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};
    let text = format!("{error} {root}");
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>")).map(|(code, _)| code);
    Some(match (code, error) {
        (Some("NoSuchBucket"), _) => "the bucket does not exist; create it or correct its name".to_owned(),
        (Some(code @ ("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "ExpiredToken" | "InvalidToken")), _) => {
            format!("the credentials were rejected ({code}); check the access key and its secret")
        }
        (Some("AccessDenied"), _) | (_, PermissionDenied { .. } | Unauthenticated { .. }) => {
            "access denied; check the credentials and what they may do".to_owned()
        }
        (_, NotFound { .. }) => "no such file".to_owned(),
        (_, Precondition { .. }) => CHANGED.to_owned(),
        (Some(code), _) => format!("the server answered {code}"),
        _ if text.contains("error sending request") => return None,
        _ => root.to_owned(),
    })
}
