package redis

// SurveyLifetime is how long a store can go without knowing of a move.
const SurveyLifetime = surveyLifetime
