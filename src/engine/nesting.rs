//! Refuses SQL that is too deep, from its tokens. Each link of a chain is a level of recursion in all that follows, and
//! planning takes time in the square of their number or more.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use crate::{Error, Result};

/// Both leave room for something of each of the 1,024 counters that a trace can have.
const MAX_OPERATORS: usize = 4096;
const MAX_PARTS: usize = 2048;

/// What stands within one pair of brackets or one `CASE`, or outside all.
#[derive(Clone, Copy, Default)]
struct Level {
    /// Of the expression around it, so far.
    outer_operators: usize,
    /// A comma here begins another table.
    is_in_from: bool,
    is_case: bool,
}

fn is_keyword(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

fn opens(token: &Token) -> bool {
    matches!(token, Token::LParen | Token::LBracket | Token::LBrace) || is_keyword(token, Keyword::CASE)
}

fn closes(token: &Token) -> bool {
    matches!(token, Token::RParen | Token::RBracket | Token::RBrace) || is_keyword(token, Keyword::END)
}

pub(crate) fn check_nesting<'a>(tokens: impl Iterator<Item = &'a Token>) -> Result<()> {
    use Keyword::*;
    let mut outer_levels = Vec::new();
    let mut level = Level::default();
    let (mut operators, mut parts) = (0, 0);
    for token in tokens {
        match token {
            Token::SemiColon => (operators, parts) = (0, 0),
            opening if opens(opening) => {
                operators += usize::from(*opening == Token::LBracket);
                outer_levels.push(level);
                level = Level { outer_operators: operators, is_in_from: false, is_case: is_keyword(opening, CASE) };
            }
            closing if closes(closing) => {
                // `end` can also be a name, which closes nothing.
                if level.is_case == is_keyword(closing, END) {
                    operators = level.outer_operators;
                    level = outer_levels.pop().unwrap_or_default();
                }
            }
            Token::Comma => {
                operators = level.outer_operators;
                parts += usize::from(level.is_in_from);
            }
            Token::Word(word) => match word.keyword {
                AND | OR | XOR | IS | IN | LIKE | ILIKE | SIMILAR | RLIKE | REGEXP | AT | COLLATE | DIV | OPERATOR
                | OVERLAPS | NOTNULL => operators += 1,
                WHEN | THEN => operators = level.outer_operators,
                FROM => level.is_in_from = true,
                WHERE | GROUP | ORDER | WINDOW => level.is_in_from = false,
                SELECT | VALUES | JOIN => {
                    operators = level.outer_operators;
                    level.is_in_from = word.keyword == JOIN;
                    parts += 1;
                }
                _ => {}
            },
            Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Period => {}
            _ => operators += 1,
        }
        if operators > MAX_OPERATORS {
            let cause =
                format!("an expression has over {MAX_OPERATORS} operators; for many values, use IN (...) or a join");
            return Err(Error::Refused(cause));
        }
        if parts > MAX_PARTS {
            let cause = format!("a statement has over {MAX_PARTS} SELECTs and joins; for many rows, use one VALUES");
            return Err(Error::Refused(cause));
        }
    }
    Ok(())
}
